from generate_api_reference import OUTPUT_PATH, build_reference


def test_the_api_reference_matches_the_docstrings():
    assert OUTPUT_PATH.read_text(encoding="utf-8") == build_reference()
