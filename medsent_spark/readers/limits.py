"""What a file may hold. Each limit is far above what crawlers write."""

RECORD_CHARACTERS = 1_000_000
JSON_DEPTH = 32
EXPANSION_RATIO = 200  # of a gzip file or workbook, unpacked to packed; real dumps stay under 20
EXPANSION_ALLOWANCE = 16 << 20  # bytes that any file may unpack to, whatever the ratio
WORKBOOK_BYTES = 1 << 30  # unpacked: a sheet cannot be streamed, so it must fit in memory
TITLE_ROWS = 20  # above the header
