"""The Spark session, table schemas and commits."""
