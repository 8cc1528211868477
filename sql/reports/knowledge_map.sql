-- summary = "The person's topics, with their confidence and the lessons taught."

SELECT topic, confidence, count(lesson_id) AS lessons, count(*) FILTER (feedback = 'dont_know') AS not_known
FROM lesson_profile FULL JOIN lessons USING (topic)
GROUP BY ALL
ORDER BY confidence DESC NULLS LAST, topic;
