"""What `sfgda adapt` runs, and `sfgda train` prepares for, unless told otherwise."""

DEFAULT_METHOD = "s2plr"
