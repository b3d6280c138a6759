from medsent_spark.cli import main

main()
