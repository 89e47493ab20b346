import os

# Every figure but those of the first call is for machine code.
os.environ.setdefault("LBTOOL_COMPILE_AT_ONCE", "1")
