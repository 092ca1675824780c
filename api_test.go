package ensure_test

import (
	"fmt"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// declarations returns a line for an object, and one for each of its exported fields and methods.
func declarations(object types.Object) []string {
	name := qualified(object)
	describe := func(t types.Type) string {
		return types.TypeString(t, func(p *types.Package) string {
			if p == object.Pkg() {
				return ""
			}
			return strings.TrimPrefix(p.Path(), strings.TrimSuffix(module, "ensure"))
		})
	}
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprint(name, " ", describe(object.Type()), " = ", object.Val())}
	case *types.Var, *types.Func:
		return []string{name + " " + describe(object.Type())}
	}

	var lines []string
	add := func(member types.Object, tag string) {
		if member.Exported() {
			lines = append(lines, strings.TrimSpace(name+"."+member.Name()+" "+describe(member.Type())+" "+tag))
		}
	}
	named := object.Type().(*types.Named)
	methods := named.Methods()
	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		lines = append(lines, name+" struct")
		for i := range underlying.NumFields() {
			add(underlying.Field(i), underlying.Tag(i))
		}
	case *types.Interface:
		lines, methods = append(lines, name+" interface"), underlying.Methods()
	default:
		lines = append(lines, name+" "+describe(underlying))
	}
	for method := range methods {
		add(method, "")
	}
	return lines
}

var typeParameters = regexp.MustCompile(`func\[[^]]*]`)

func TestAPI(t *testing.T) {
	t.Parallel()
	packages := publicPackages(t)

	// What is exported stays for good, so each addition should show in a review.
	t.Run("is as listed", func(t *testing.T) {
		var listing strings.Builder
		for object := range exported(packages) {
			listing.WriteString(strings.Join(declarations(object), "\n") + "\n")
		}
		const file = "api/listing.txt"
		if *update {
			require.NoError(t, os.WriteFile(file, []byte(listing.String()), 0o644))
		}
		assert.Equal(t, read(t, file), listing.String(), "for an addition, run: go test . -run TestAPI -update")
		assert.NotRegexp(t, `github.com/docker|/internal/|interface\{\}|[ \]]any[,)\n]`, typeParameters.ReplaceAllString(listing.String(), "func"))
	})

	t.Run("has structs that can gain fields", func(t *testing.T) {
		for object := range exported(packages) {
			fields, isStruct := object.Type().Underlying().(*types.Struct)
			if _, isType := object.(*types.TypeName); isType && isStruct {
				assert.False(t, types.Comparable(fields), "%s must begin with _ [0]func()", qualified(object))
			}
		}
	})

	t.Run("has an example for each function", func(t *testing.T) {
		for object := range exported(packages) {
			if _, isFunc := object.(*types.Func); isFunc {
				files, err := filepath.Glob("." + strings.TrimPrefix(object.Pkg().Path(), module) + "/example*_test.go")
				require.NoError(t, err)
				example := regexp.MustCompile(`(?m)^func Example` + object.Name() + `(_\w+)?\(`)
				assert.True(t, slices.ContainsFunc(files, func(file string) bool { return example.MatchString(read(t, file)) }), qualified(object))
			}
		}
	})

	t.Run("has a Validate for each spec", func(t *testing.T) {
		specs := 0
		for object := range exported(packages) {
			if f, ok := object.(*types.Func); ok && f.Signature().Params().Len() == 4 && f.Signature().Params().At(3).Name() == "opts" {
				specs++
				assert.NotNil(t, types.NewMethodSet(f.Signature().Params().At(2).Type()).Lookup(nil, "Validate"), qualified(object))
			}
		}
		assert.Positive(t, specs)
	})

	t.Run("has each result's JSON pinned", func(t *testing.T) {
		for object := range exported(packages) {
			if _, isStruct := object.Type().Underlying().(*types.Struct); isStruct && strings.HasSuffix(object.Name(), "Result") {
				assert.Contains(t, results(), qualified(object))
			}
		}
	})
}

// read undoes the line ends that git may give a checkout.
func read(t *testing.T, file string) string {
	t.Helper()
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}
