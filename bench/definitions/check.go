// Type-checks the module in the folder that it is given with Go's own checker.
// Unlike `go build`, it goes on to the packages that import a broken one.
package main

import (
	"fmt"
	"go/ast"
	"go/build"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

type module struct {
	name     string
	files    *token.FileSet
	outside  types.Importer
	packages map[string]*types.Package
}

func (m module) Import(name string) (*types.Package, error) {
	if !strings.HasPrefix(name+"/", m.name+"/") {
		return m.outside.Import(name)
	}
	if m.packages[name] == nil {
		folder := path.Join(".", strings.TrimPrefix(name, m.name))
		listing, err := build.ImportDir(folder, 0)
		if err != nil {
			return nil, err
		}
		var files []*ast.File
		for _, each := range listing.GoFiles {
			file, _ := parser.ParseFile(m.files, path.Join(folder, each), nil, 0)
			files = append(files, file)
		}
		config := types.Config{Importer: m, Error: report}
		m.packages[name], _ = config.Check(name, m.files, files, nil)
	}
	return m.packages[name], nil
}

func report(err error) {
	if !err.(types.Error).Soft { // such as a variable that is not used
		fmt.Println(err)
	}
}

func main() {
	os.Chdir(os.Args[1])
	manifest, _ := os.ReadFile("go.mod")
	name := regexp.MustCompile(`(?m)^module (\S+)`).FindStringSubmatch(string(manifest))[1]
	m := module{name, token.NewFileSet(), importer.Default(), map[string]*types.Package{}}
	filepath.WalkDir(".", func(folder string, entry fs.DirEntry, _ error) error {
		if entry.IsDir() {
			m.Import(path.Join(name, folder))
		}
		return nil
	})
}
