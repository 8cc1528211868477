-- What stands for a project in an export without text. Its first part lets `--project NAME` find it.
CREATE OR REPLACE TEMP MACRO label_of_name(name) AS 'project-' || left(md5(name::VARCHAR), 8);

CREATE OR REPLACE TEMP MACRO label_of(project) AS
label_of_name(lower(parse_filename(project::VARCHAR))) || '-' || left(md5(project::VARCHAR), 8);
