import os

collect_ignore = (
    [] if os.environ.get("HUTCH_TEST_FULL") == "1" else ["test_the_deb_and_its_service.py"]
)
