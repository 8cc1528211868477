"""Follow rates from exports, in PySpark: python spark_follow_rates.py EXPORT..."""

import sys
from functools import reduce

from pyspark.sql import DataFrame, SparkSession

spark = SparkSession.builder.config("spark.ui.enabled", "false").getOrCreate()
exports = [spark.read.parquet(f"{folder}/findings") for folder in sys.argv[1:]]
reduce(DataFrame.unionByName, exports).createOrReplaceTempView("findings")

rates = spark.sql("""
    SELECT suggestion_type, pattern_version, count(*) AS suggested, round(avg(int(followed)), 3) AS follow_rate
    FROM (
        -- Where exports overlap, a suggestion counts once, with its outcome if any export knows it.
        SELECT suggestion_type, pattern_version, max(followed) AS followed
        FROM findings
        WHERE status = 'delivered'
        GROUP BY session_id, agent_id, suggestion_type, pattern_version, suggested_at
    )
    GROUP BY ALL
    ORDER BY suggested DESC
""")
print("\n".join(rates.toJSON().collect()))
