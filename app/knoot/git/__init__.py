"""What we need to know from git. Where it can, it reads git's files and does not run it.

- From its files: `worktree`, `refs`, `index`, `ignore`, `submodules` and `unpushed`. `files` reads
  them again only when they change, and `pathspec` says which a command names.
- By running it (`process`): `status` and `history` for files, and `graph` for commits.
- `object_store` keeps spare copies of commits.
"""
