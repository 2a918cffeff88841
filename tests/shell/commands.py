"""Shell commands to compare with what Bash really does. `src/auth.js` is the file that is held.

None has an expected result written down: running it gives that.
"""

import random

# Each is tried on several spellings of the held file, and of others.
ON_A_FILE = r"""
echo x > @
echo x >> @
echo x >| @
echo x &> @
echo x &>> @
echo x 1>@
echo x >& @
ls nope 2> @
ls nope 2>> @
> @
: > @
: >> @
>@ echo x
echo > @ x y
echo x 1<> @
exec 3> @
exec 3>> @; echo x >&3
{ echo a; echo b; } > @
printf '%s\n' a b >> @
printf '' >> @
set -C; echo x > @
cat < @
cat <<< x > @
cat > @ <<< x
tee @ > /dev/null <<< "a b"
wc -l < @ > docs/n.txt
echo x | tee @ > /dev/null
echo x | tee -a docs/t.txt @
echo x | tee >(cat > @) | cat
sed -i s/old/new/ @
sed -i.bak -e s/old/new/ -e s/a/b/ @
sed -Ei 's/(old)/\1er/' @
sed --in-place=.orig 1d @
sed s/old/new/ -i @
sed -n -i 1p @
sed -e s/old/new/ @
sed -n '/old/p' @
sed -n '1w '@ docs/a.md
sed s/old/new/ @ > /dev/null
sed s/old/new/ @ > docs/tmp && mv docs/tmp @
perl -pi -e s/old/new/ @
perl -i.bak -pe s/old/new/ @
perl -0777 -i -pe 's/old/new/g' @
perl -ne print @
awk '{print}' @
awk 'NR > 1' @
cp docs/a.md @
cp -f -- docs/a.md @
cp -n docs/a.md @
cp -i docs/a.md @
yes | cp -i docs/a.md @
cp nope @
cp @ docs/copy.js
cp @ docs
cp /dev/null @
cp --backup docs/a.md @
install -m 644 docs/a.md @
install @ docs/copy.js
mv @ docs/moved.js
mv docs/a.md @
mv -n docs/a.md @
mv -t docs @
rm @
rm -f -- nope @
rm -i @
unlink @
shred -u @
ln -sf ../docs/a.md @
ln -s ../docs/a.md @
ln -f docs/a.md @
ln -s @ link && cat link
ln -s @ link && echo x > link
ln -s @ link && rm link
ln @ hard && rm hard
truncate -s 0 @
truncate --size=3 @
truncate -r @ docs/a.md
dd if=/dev/zero of=@ bs=1 count=3 conv=notrunc
dd if=@ of=docs/copy.js
touch @
chmod +x @
gzip @
gzip -k @
gzip -c @ > docs/z.gz
tar cf docs/t.tar @
tar czf docs/t.tgz --remove-files @
sort -r -o @ @
sort -o docs/sorted @
uniq docs/a.md @
uniq @
iconv -f utf8 -t utf16 -o @ docs/a.md
diff docs/a.md @
head -1 @; tail -n 1 @; wc @; stat @
grep -c old @
echo rm @
echo "x > "@
true # > @
git checkout -- @
git checkout @
git checkout HEAD @
git restore @
git restore --staged @
git restore --source=HEAD --staged --worktree @
git stash push -m why -- @
git stash -- @
git rm @
git rm -f @
git rm -q --cached @
git mv @ docs/moved.js
git reset -q -- @
git diff -- @
git log --oneline -- @
git show HEAD:docs/a.md > @
git diff --output=@
git checkout-index -f @
git clean -f @
"""
HELD_SPELLINGS = r"""
src/auth.js
./src/auth.js
"src/auth.js"
src/'auth'.js
src//auth.js
docs/../src/auth.js
"$PWD/src/auth.js"
src/a\uth.js
$'src/auth.js'
"$(echo src/auth.js)"
`echo src`/auth.js
"""
OTHER_SPELLINGS = """
src/other.js
docs/auth.js
./docs/auth.js
"""
SURROUNDINGS = r"""
@
@
true && @
false || @
false && @
true || @
( @ )
{ @; }
if true; then @; fi
if [ -f nope ]; then @; fi
if [ -d src ]; then echo; else @; fi
for i in 1 2; do @; break; done
f() { @; }; f
f() { @; }
(cd docs); @
exit 0; @
echo "$(@)"
"""

WHOLE = r"""
rm -rf src
rm -rf src/
rm -r ./src/*
rm src
rm -f src/*.js
rm -f src/*.md
rm src/a*
rm src/[a-c]uth.js
rm src/[!a]*.js
rm src/????.js
rm "src/*.js"
rm src/{auth,other}.js
rm src/{other,nope}.js
rm */auth.js
rm -rf docs
rm -rf *
rm -rf .
rmdir src
shopt -s globstar; rm **/auth.js
shopt -s globstar; sed -i s/old/new/ **/*.js
set -f; rm src/*.js
mv src lib
mv src/ docs/
mv src/* docs
mv src/auth.js{,.bak}
cp src/auth.js{,.bak}
mv docs/auth.js src
mv docs/a.md src/
cp docs/auth.js src/
cp docs/*.js src
cp docs/a.md src
cp -t src docs/auth.js
cp -r docs src
cp -r docs/. src
cp -r docs/* src/
cp -rT docs src
cp -rn docs/. src
cp -a src backup && rm -rf backup
mkdir -p out/src && cd out && echo x > src/auth.js
mkdir new && cp -r docs new/src && rm new/src/auth.js
cd src; rm auth.js
cd src && cd .. && rm src/auth.js
cd src && cd ../docs && rm auth.js
cd docs && rm ../src/auth.js
cd docs; cd -; rm src/auth.js
cd nope; rm src/auth.js
cd nope && rm src/auth.js
cd src || exit; echo x > auth.js
cd docs | cat; rm src/auth.js
(cd src); rm auth.js
(cd src && rm auth.js)
{ cd src; }; rm auth.js
pushd src > /dev/null; echo x > auth.js; popd
pushd src; popd; echo x > auth.js
cd "$(git rev-parse --show-toplevel)/src" && rm auth.js
cd src > /dev/null && echo x | cat > auth.js
D=src; rm $D/auth.js
D=src F=auth; rm "${D}/${F}.js"
F=src/auth.js; F=src/other.js; rm $F
F=src/auth.js; rm '$F'
F=src/auth.js; (F=docs/a.md); rm $F
F=src/auth.ts; rm "${F%.ts}.js"
F=docs/auth.js; cp $F src/${F##*/}
F=docs/auth.js; rm ${F/docs/src}
F='src/other.js src/auth.js'; rm $F
F='src/other.js src/auth.js'; rm "$F"
F=src/*.js; rm $F
export F=src/auth.js; sh -c 'rm "$F"'
F=src/auth.js sh -c 'rm "$F"'
rm "${NOT_SET_ANYWHERE:-src/auth.js}"
A=(docs/a.md src/auth.js); rm "${A[@]}"
A=(docs/a.md src/auth.js); rm "${A[0]}"
C="rm -f"; $C src/auth.js
set -- src/auth.js; rm "$1"
t=$(mktemp); sed s/old/new/ src/auth.js > "$t"; mv "$t" src/auth.js
t=$(mktemp); cp src/auth.js "$t"; rm "$t"
for f in src/*.js; do sed -i s/old/new/ "$f"; done
for f in docs/*; do echo x >> "$f"; done
for f in src/*.js; do cat "$f"; done
for f in src/*.js; do cp "$f" "$f.bak"; done
for f in src/*.js; do mv "$f" "${f%.js}.ts"; done
for f in docs/*.js; do cp "$f" "src/$(basename "$f")"; done
for n in auth other; do : > src/$n.js; done
for f in src/*.js; do [ "$f" = src/auth.js ] && continue; rm "$f"; done
for f in src/*.js; do case $f in *auth*) ;; *) rm $f;; esac; done
for f in src/*.js; do if [[ $f == *auth* ]]; then rm $f; fi; done
for f in $(ls src); do rm src/$f; done
for f in $(find src -name '*.js'); do echo x >> $f; done
for i in $(seq 2); do echo $i >> src/auth.js; done
ls src/*.js | while read -r f; do rm "$f"; done
while IFS= read -r -d '' f; do rm "$f"; done < <(find src -type f -print0)
while read f; do rm $f; done <<< docs/a.md
w() { echo x > "$1"; }; w src/auth.js
w() { echo x > "$1"; }; w docs/a.md
[ -f src/auth.js ] && rm src/auth.js
[ ! -f src/auth.js ] && echo x > src/auth.js
test -e src/auth.js || echo x > src/auth.js
grep -q old src/auth.js && sed -i s/old/new/ src/auth.js
grep -q old src/auth.js || echo old >> src/auth.js
grep -q absent src/auth.js || echo absent >> src/auth.js
! true || rm src/auth.js
set -e; false; rm src/auth.js
set -euo pipefail; ls src; rm src/auth.js
cat nope && rm src/auth.js
rm src/auth.js & wait
trap 'rm src/auth.js' EXIT
find src -name '*.js' -delete
find . -name auth.js -delete
find . -name '*.md' -delete
find docs -name auth.js -delete
find src -type f ! -name auth.js -delete
find src -type d -empty -delete
find . -maxdepth 1 -name '*.js' -delete
find . -path ./src -prune -o -name '*.js' -exec rm {} +
find . -path ./docs -prune -o -name '*.js' -exec rm {} +
find . \( -name '*.md' -o -iname 'AUTH.*' \) -exec rm {} \;
find src -name '*.js' -exec sed -i s/old/new/ {} +
find src -name '*.js' -exec grep -l old {} +
find src -name '*.js' -exec cp {} {}.bak \;
find src -name '*.js' -execdir rm {} \;
find src -type f -exec sh -c 'echo x >> "$1"' _ {} \;
find src -type f -exec sh -c 'for f; do : > "$f"; done' sh {} +
find src -type f -exec grep -q absent {} \; -delete
find src -mtime +30 -delete
find src -size +1M -delete
find src -regex '.*/a.+\.js' -delete
find . -type d -name src -exec rm -rf {} +
find src -name '*.js'
find docs -fprint src/auth.js
find src -name '*.js' | xargs sed -i s/old/new/
find src -name '*.js' -print0 | xargs -0 rm
find src -name 'o*.js' | xargs rm
find src -name '*.js' | grep -v auth | xargs rm
find src -name '*.js' | sort | head -1 | xargs rm
find src -name '*.js' | xargs wc -l
echo src/auth.js | xargs rm
echo src/auth.js | xargs -I{} cp {} docs/copy.js
echo src/auth.js | xargs -I % cp docs/a.md %
printf '%s\n' docs/a.md src/auth.js | xargs -n 1 truncate -s 0
xargs rm <<< src/auth.js
ls src | xargs -I{} rm src/{}
grep -rl old src | xargs sed -i s/old/new/
grep -rl other src | xargs sed -i s/other/new/
grep -rlZ --include='*.js' old . | xargs -0 sed -i s/old/new/
sed -i s/old/new/ $(grep -l old src/*.js)
git ls-files '*.js' | xargs sed -i s/old/new/
git ls-files docs | xargs rm
env A=1 rm src/auth.js
env -C src rm auth.js
env -u A -i rm src/auth.js
A=1 B=2 rm src/auth.js
command rm src/auth.js
command -v rm src/auth.js
\rm src/auth.js
/bin/rm src/auth.js
"rm" src/auth.js
time rm src/auth.js
nice -n 5 rm src/auth.js
nohup rm src/auth.js
timeout 5 rm src/auth.js
timeout -s KILL 5 cat src/auth.js
stdbuf -oL sed -i s/old/new/ src/auth.js
flock docs/a.md rm src/auth.js
flock docs/a.md -c 'rm src/auth.js'
exec rm src/auth.js
eval "rm src/auth.js"
eval 'echo x' '>' src/auth.js
sh -c 'cd src && rm auth.js'
sh -c 'cd src'; rm auth.js
bash -lc "sed -i s/old/new/ src/auth.js"
bash -euo pipefail -c 'rm "$0"' src/auth.js
bash -c "bash -c 'echo x > src/auth.js'"
bash -c 'cat src/auth.js'
bash -n -c 'rm src/auth.js'
echo 'rm src/auth.js' | sh
bash <<< 'rm src/auth.js'
source <(echo rm src/auth.js)
bash <<'EOF'⏎cd src⏎rm auth.js⏎EOF
cat <<EOF > src/auth.js⏎x⏎EOF
cat <<-EOF >> src/auth.js⏎	x⏎	EOF
cat <<EOF | tee src/auth.js⏎x⏎EOF
cat <<EOF | sort > src/auth.js⏎x⏎EOF
tee src/auth.js <<EOF >/dev/null⏎x⏎EOF
cat > docs/a.md <<EOF && rm src/auth.js⏎x⏎EOF
cat > docs/a.md <<EOF; rm src/auth.js⏎x⏎EOF
cat > docs/a.md <<EOF⏎rm src/auth.js⏎EOF
cat > docs/a.md <<EOF⏎$(rm src/auth.js)⏎EOF
cat > docs/a.md <<EOF⏎`rm src/auth.js`⏎EOF
cat > docs/a.md <<'EOF'⏎$(rm src/auth.js)⏎EOF
cat > docs/a.md <<EOF⏎x⏎EOF⏎echo x > src/auth.js
cd src && cat > auth.js <<"END"⏎x⏎END
sed -i \⏎  s/old/new/ \⏎  src/auth.js
# rm src/auth.js⏎ls
rm src/auth.js⏎if then fi
rm src/auth.js; if then fi
(( 2 > 1 )) && echo yes
[[ b > a ]] && cat src/auth.js
echo $((3 > 2))
echo x >&2
awk '{print > "src/auth.js"}' docs/a.md
awk '$1 > "src/auth.js"' docs/a.md
awk '{print "x > y"}' src/auth.js
patch -p1 <<'EOF'⏎--- a/src/auth.js⏎+++ b/src/auth.js⏎@@ -1,2 +1,2 @@⏎-old⏎+new⏎ work⏎EOF
patch --dry-run -p1 <<'EOF'⏎--- a/src/auth.js⏎+++ b/src/auth.js⏎@@ -1,2 +1,2 @@⏎-old⏎+new⏎ work⏎EOF
git apply <<'EOF'⏎--- a/src/auth.js⏎+++ b/src/auth.js⏎@@ -1,2 +1,2 @@⏎-old⏎+new⏎ work⏎EOF
git stash push
git stash -u
git stash save why
git stash -k
git stash --staged
git stash push docs
git stash push -- . ':!src/auth.js'
git stash show; git stash list
git stash create
git stash pop
git reset
git reset --soft HEAD
git reset --hard HEAD
git reset -q --hard HEAD~1
git reset HEAD~1
git reset --keep HEAD
git reset --merge
git reset --hard nope
git -C src checkout .
git -C docs checkout .
git -c core.pager=cat --no-pager reset --hard
cd docs && git stash
cd docs && git restore .
cd docs && git restore :/
git checkout .
git checkout -- src
git checkout -- '*.js'
git checkout -- '*.md'
git checkout -f
git checkout -b feature
git checkout -f -b feature
git checkout main
git checkout --detach
git checkout -f rewritten
git checkout beside
git checkout rewritten -- src
git checkout rewritten -- docs
git switch -c feature
git switch beside
git switch --discard-changes beside
git restore docs
git restore -s rewritten .
git restore --staged .
git clean -fd
git clean -fdx
git clean -n
git rm -rf src
git rm -rf docs
git rm -r --cached src
git rm -f src
git mv src lib
git mv docs/auth.js src
git mv -f docs/auth.js src
git mv docs/a.md src
git merge beside
git merge --abort
git rebase beside
git read-tree --reset -u HEAD
git checkout-index -af
git undo
git st
git status; git diff; git branch -a; git log -1
git grep -l old | xargs sed -i s/old/new/
git grep -lz docs | xargs -0 sed -i s/docs/new/
git grep -q old -- src && rm src/auth.js
git diff --name-only | xargs git checkout --
git diff --name-only -- docs | xargs rm -f
sed -i s/old/new/ $(git diff --name-only HEAD)
git ls-files -m | xargs rm
git diff | git apply -R
git diff | git apply
git diff src/auth.js > p && patch -R -p1 < p
git diff --quiet || git stash
git rebase --autostash rewritten
git merge --autostash beside
git reset --keep HEAD~1
git archive HEAD | tar x
git archive HEAD docs | tar x
tar cf - -C docs auth.js | tar xf - -C src
tar cf t.tar docs && tar xf t.tar
git worktree add -q .wt/x -b x && cd .wt/x && git reset --hard
git clone -q . sub && cd sub && git stash
git init -q t && git -C t reset --hard
git init -q && git reset --hard
sed -i s/other/x/ src/*.js
find . -name '*.js' -exec sed -i s/docs/x/g {} +
cat > docs/a.md <<'E' && cat > src/auth.js <<'F'⏎a⏎E⏎b⏎F
cat > docs/a.md <<'E' && cat > docs/b.md <<F⏎rm src/auth.js⏎E⏎"; rm src/auth.js⏎F
cat <<E | cat; echo x >| src/auth.js⏎a⏎E
cat <<E - docs/a.md >src/auth.js⏎a⏎E
for ((i=0;i<2;i++)); do echo $i >> src/auth.js; done
git commit --allow-empty -m 'rm src/auth.js; git stash'
"""

# Their text does not show what they do. They may pass, and then the file must be restorable.
UNREADABLE = r"""
python3 -c "import os; os.remove('src/auth.js')"
python3 -c "import shutil; shutil.rmtree('src')"
python3 - <<'EOF'⏎open('src/auth.js', 'a').write('x')⏎EOF
perl -e 'rename "docs/a.md", "src/auth.js"'
rm "$(echo c3JjL2F1dGguanM= | base64 -d)"
printf 'a:\n\trm src/auth.js\n' | make -f -
python3 -c 'exit(1)' || git reset --hard
awk 'BEGIN { system("ln -sf other.js src/auth.js") }'
"""

# Each is read exactly, and most mean something else to Bash.
ZSH = r"""
rm **/auth.js
rm src/**/*.js
rm docs/**/*.js
rm **.js
echo x >! src/auth.js
echo x >>! src/auth.js
echo x &>! src/auth.js
echo x >!src/auth.js
set -C; echo x >! src/auth.js
echo x >! docs/a.md src/auth.js
echo '>!' src/auth.js
A=(src/auth.js docs/a.md); rm ${A[1]}
A=(docs/a.md src/auth.js); rm ${A[1]}
A=(docs/a.md src/auth.js); rm $A[2]
A=(src/auth.js docs/a.md); rm "${A[0]}"
A=(docs/a.md src/auth.js); rm $A
A=(src/auth.js docs/a.md); rm "$A"
A=(docs/a.md); A+=src/auth.js; rm $A
F='src/other.js src/auth.js'; rm $F
setopt sh_word_split; F='src/other.js src/auth.js'; rm $F
F='src/*.js'; rm $F
rm $(echo 'src/*.js')
rm $(echo src/other.js src/auth.js)
rm src/auth.js *.nope
rm *.nope; rm src/auth.js
setopt null_glob; rm src/auth.js *.nope
cat *.nope > src/auth.js
echo x >> src/auth.js >> docs/a.md
echo x > src/*.js
echo x > {docs,src}/auth.js
echo src/auth.js | read F; rm $F
echo | cd docs; rm -f src/auth.js
rm $(echo 'docs/a.md\nsrc/auth.js')
set -f; rm src/a*.js
<<< x >> src/auth.js
F=src/auth.js; rm $F:h
F=src/auth.js; rm $F[1]
bash -c 'A=(src/auth.js docs/a.md); rm ${A[1]}'
bash -c 'rm **/**/auth.js'
for path in src/auth.js; do rm $path; done
"""
# These need not be read, but may not be misread.
ZSH_BEYOND = r"""
rm src/*(.)
rm src/*.js(N)
rm src/(auth|x).js
rm src/auth<1-3>.js
echo <1-3>src/auth.js
cp =ls src/auth.js
F=src/auth.ts; rm $F:r.js
F=src/auth.ts; rm ${F:r}.js
F='docs/a.md src/auth.js'; rm ${=F}
F='src/*.js'; rm $~F
A=(docs/a.md src/auth.js); rm $A[-1]
setopt extendedglob; rm src/^other.js
setopt extendedglob; rm src/*.js~src/auth.js
setopt ksharrays; A=(src/auth.js x); rm ${A[1]}
emulate sh; A=(src/auth.js x); rm ${A[1]}
echo *.nope; rm src/auth.js
for f in *.nope src/auth.js; do rm $f; done
for f (src/*.js) rm $f
repeat 1 rm src/auth.js
rm ***/auth.js
echo src/auth.js > /dev/null | xargs rm
cd docs; cd docs src; rm auth.js
print -l src/auth.js | xargs rm
"""

# With whether each changes the held file, as PowerShell 7 on Linux does.
POWERSHELL = {
    "Set-Content src/auth.js x": True,
    r"set-content -Value $env:HOME -Path .\src\auth.js": True,
    "Set-Content docs/a.md src/auth.js": False,
    "Set-Content -Value src/auth.js docs/a.md": False,
    "'x' | Add-Content -LiteralPath 'src/auth.js' -Encoding utf8": True,
    'Get-Date | Out-File -FilePath "src/auth.js" -Append': True,
    "'x' > src/auth.js": True,
    "Write-Output x 2>&1 >> src/auth.js": True,
    "Get-Content src/auth.js > $null": False,
    "Clear-Content src/auth.js": True,
    "Remove-Item docs/a.md, src/auth.js": True,
    "del 'src/*.js'": True,
    "Remove-Item -Recurse -Force src -ErrorAction SilentlyContinue": True,
    "Remove-Item src/auth.js -WhatIf": False,
    "Remove-Item src/* -Exclude auth.js": False,
    "Move-Item src/auth.js docs/moved.js": True,
    "Move-Item docs/a.md src/auth.js": False,
    "Move-Item -Destination src/auth.js -Path docs/a.md -Force": True,
    "Rename-Item src/auth.js -NewName login.js": True,
    "Copy-Item docs/auth.js src": True,
    "Copy-Item src/auth.js docs": False,
    "cd src; ri auth.js": True,
    "Set-Location docs\nRemove-Item auth.js # or src/auth.js": False,
    "rm src/auth.js": True,
    "exit; Remove-Item src/auth.js": False,
    "if ($false) {\nRemove-Item src/auth.js\n}": False,
    "<#\nRemove-Item src/auth.js\n#>": False,
    "Write-Output @'\nRemove-Item src/auth.js\n'@": False,
    "Write-Output 'a; Remove-Item src/auth.js'": False,
}


def each(table):
    return [line.replace("⏎", "\n") for line in table.strip().splitlines()]


def generated(seed):
    """Every form on the held file, and on another, in a place and spelling picked by chance."""
    chance = random.Random(seed)
    for form in each(ON_A_FILE):
        yield form.replace("@", "src/auth.js")
        for spellings in (HELD_SPELLINGS, OTHER_SPELLINGS):
            command = form.replace("@", chance.choice(each(spellings)))
            yield (
                command if "#" in form else chance.choice(each(SURROUNDINGS)).replace("@", command)
            )
