//go:build ignore

// Renames what the test files in a folder declare, where the source there declares it too.
// A learner cannot see the private tests, so any name is theirs to use.
package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"sort"
	"strings"
)

const suffix = "_ofTests"

type file struct {
	path   string
	text   []byte
	tree   *ast.File
	isTest bool
}

// The names at the top of a file. A method's is "Type.name".
func declared(tree *ast.File) (names []string) {
	for name := range tree.Scope.Objects {
		names = append(names, name)
	}
	for _, declaration := range tree.Decls {
		if function, ok := declaration.(*ast.FuncDecl); ok && function.Recv != nil {
			names = append(names, methodName(function))
		}
	}
	return names
}

func methodName(method *ast.FuncDecl) (name string) {
	ast.Inspect(method.Recv.List[0].Type, func(node ast.Node) bool {
		if word, ok := node.(*ast.Ident); ok && name == "" {
			name = word.Name + "." + method.Name.Name
		}
		return true
	})
	return name
}

// What to insert in a test file, by offset.
func edits(own file, inSource, clashing map[string]bool, sourcePackage string) map[int]string {
	found, tree := map[int]string{}, own.tree
	isInside := tree.Name.Name == sourcePackage
	rename := func(word *ast.Ident) { found[int(word.End())-1] = suffix }
	free, methods := map[string]bool{}, map[string]bool{}
	for name := range clashing {
		if parts := strings.SplitN(name, ".", 2); len(parts) == 2 {
			methods[parts[1]] = !ast.IsExported(parts[1])
		} else {
			free[name] = isInside
		}
	}
	for _, imported := range tree.Imports {
		name := path.Base(strings.Trim(imported.Path.Value, "\"`"))
		if isInside && imported.Name == nil && inSource[name] {
			found[int(imported.Pos()-tree.FileStart)], free[name] = name+suffix+" ", true
		} else if isInside && imported.Name != nil && inSource[imported.Name.Name] {
			free[imported.Name.Name] = true
		}
	}
	members := map[*ast.Ident]bool{tree.Name: true}
	ast.Inspect(tree, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			members[node.Name] = node.Recv != nil
			if node.Recv != nil && isInside && clashing[methodName(node)] {
				rename(node.Name)
			}
		case *ast.SelectorExpr:
			members[node.Sel] = true
			base, _ := node.X.(*ast.Ident)
			isExported := !isInside && base != nil && base.Name == sourcePackage && clashing[node.Sel.Name]
			if isExported || isInside && methods[node.Sel.Name] {
				rename(node.Sel)
			}
		case *ast.CompositeLit:
			_, isMap := node.Type.(*ast.MapType)
			for _, element := range node.Elts {
				if pair, ok := element.(*ast.KeyValueExpr); ok && !isMap {
					key, _ := pair.Key.(*ast.Ident)
					members[key] = true
				}
			}
		case *ast.Ident:
			isOutermost := node.Obj == nil || node.Obj == tree.Scope.Lookup(node.Name)
			if free[node.Name] && isOutermost && !members[node] {
				rename(node)
			}
		}
		return true
	})
	return found
}

func main() {
	paths, _ := filepath.Glob(filepath.Join(os.Args[len(os.Args)-1], "*.go"))
	var files []file
	inSource, clashing, sourcePackage := map[string]bool{}, map[string]bool{}, ""
	for _, place := range paths {
		text, _ := os.ReadFile(place)
		if tree, err := parser.ParseFile(token.NewFileSet(), place, text, 0); err == nil {
			files = append(files, file{place, text, tree, strings.HasSuffix(place, "_test.go")})
		}
	}
	for _, own := range files {
		// A generator beside a library is in `main`.
		if !own.isTest && (sourcePackage == "" || sourcePackage == "main") {
			sourcePackage = own.tree.Name.Name
		}
	}
	for _, isTest := range []bool{false, true} {
		for _, own := range files {
			for _, name := range declared(own.tree) {
				if own.isTest == isTest && own.tree.Name.Name == sourcePackage {
					if !isTest {
						inSource[name] = true
					} else if inSource[name] {
						clashing[name] = true
					}
				}
			}
		}
	}
	for _, own := range files {
		if !own.isTest {
			continue
		}
		found, text := edits(own, inSource, clashing, sourcePackage), string(own.text)
		var offsets []int
		for offset := range found {
			offsets = append(offsets, offset)
		}
		sort.Sort(sort.Reverse(sort.IntSlice(offsets)))
		for _, offset := range offsets {
			text = text[:offset] + found[offset] + text[offset:]
		}
		if err := os.WriteFile(own.path, []byte(text), 0o644); err != nil {
			panic(err)
		}
	}
}
