import random
from collections import Counter

from knoot.shell.patch import paths_in
from tests.agents import fuzz_patch


def test_every_kind_of_hunk_names_its_files():
    patch = """*** Begin Patch
*** Add File: new file.py
+*** Delete File: only text
  *** Update File: a.py
*** Move to: dir/é.py
@@
 *** Add File: a context line
-x
*** End of File
*** Delete File: old.py
*** End Patch"""
    expected = ["new file.py", "a.py", "dir/é.py", "old.py"]
    assert [*paths_in(patch)] == [*paths_in(patch.replace("\n", "\r\n"))] == expected


def test_text_that_is_no_patch_names_none():
    assert paths_in("*** Add File:\nrm -rf x\n+a\u2028*** Add File: b") == {}


def test_a_file_that_is_replaced_and_then_edited_is_still_replaced_unseen():
    assert paths_in("*** Add File: a\n+x\n*** Update File: a\n@@\n-x\n+y") == {"a": True}


def test_generated_and_mangled_patches_name_their_files_and_no_others():
    counts = sum((fuzz_patch.batch(random.Random(seed)) for seed in range(10)), Counter())
    assert min(counts["mangled, same files"], counts["mangled, other files"]) > 200
