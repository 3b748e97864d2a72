package internal

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// written returns the variables that the calls in an expression may write: those whose address
// is taken, and those that a function literal assigns to.
func written(expression ast.Expr) (names []string) {
	ast.Inspect(expression, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.CallExpr:
			for _, argument := range n.Args {
				if address, ok := argument.(*ast.UnaryExpr); ok && address.Op == token.AND {
					names = append(names, types.ExprString(address.X))
				}
				if literal, ok := argument.(*ast.FuncLit); ok {
					names = append(names, assigned(literal)...)
				}
			}
		case *ast.FuncLit:
			return false // it is not called here
		}
		return true
	})
	return names
}

func assigned(literal *ast.FuncLit) (names []string) {
	ast.Inspect(literal.Body, func(n ast.Node) bool {
		if assignment, ok := n.(*ast.AssignStmt); ok && assignment.Tok != token.DEFINE {
			for _, target := range assignment.Lhs {
				names = append(names, types.ExprString(target))
			}
		}
		return true
	})
	return names
}

// unordered returns a variable that one of a list of values reads and another writes, or "".
func unordered(values []ast.Expr) string {
	for _, writer := range values {
		for _, name := range written(writer) {
			for _, reader := range values {
				read := types.ExprString(reader)
				if read == name || strings.HasPrefix(read, name+".") || strings.HasPrefix(name, read+".") {
					if reader != writer {
						return name
					}
				}
			}
		}
	}
	return ""
}

// In "return x, decode(&x)", Go does not say whether x is read before the call or after it.
func TestNothingReliesOnAnUnspecifiedOrderOfEvaluation(t *testing.T) {
	files := token.NewFileSet()
	err := filepath.WalkDir("..", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") {
			return err
		}
		file, err := parser.ParseFile(files, name, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for n := range ast.Preorder(file) {
			var values []ast.Expr
			switch n := n.(type) {
			case *ast.ReturnStmt:
				values = n.Results
			case *ast.AssignStmt:
				values = n.Rhs
			}
			if variable := unordered(values); variable != "" {
				t.Errorf("%v: %s is both read and written; make the call first", files.Position(n.Pos()), variable)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
