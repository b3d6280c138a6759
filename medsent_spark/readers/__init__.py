"""Files and databases to records that know their columns. This package knows formats and layouts only."""
