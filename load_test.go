package ensure_test

import (
	"flag"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"iter"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/ensure/ensure"

var update = flag.Bool("update", false, "rewrite api/listing.txt")

// goList returns the words that `go list` prints, with further variables in its environment.
func goList(t *testing.T, env []string, args ...string) []string {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	var complaint strings.Builder
	list.Env, list.Stderr = append(os.Environ(), env...), &complaint
	output, err := list.Output()
	require.NoError(t, err, &complaint)
	return strings.Fields(string(output))
}

// compiled imports the module's packages, any that they use, and any that the docs use, as the compiler has exported them.
func compiled(t *testing.T) types.Importer {
	files := map[string]string{}
	for _, word := range goList(t, nil, "-deps", "-export", "-f", `{{.ImportPath}}={{urlquery .Export}}`, "./...", "database/sql") {
		path, escaped, _ := strings.Cut(word, "=")
		file, err := url.QueryUnescape(escaped)
		require.NoError(t, err)
		files[path] = file
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
}

// publicPackages returns those that users can import.
func publicPackages(t *testing.T) (packages []*types.Package) {
	from := compiled(t)
	for _, path := range goList(t, nil, "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./...") {
		if !strings.Contains(path, "/internal/") {
			loaded, err := from.Import(path)
			require.NoError(t, err)
			packages = append(packages, loaded)
		}
	}
	return packages
}

// exported yields each exported object of the packages.
func exported(packages []*types.Package) iter.Seq[types.Object] {
	return func(yield func(types.Object) bool) {
		for _, p := range packages {
			for _, name := range p.Scope().Names() {
				if token.IsExported(name) && !yield(p.Scope().Lookup(name)) {
					return
				}
			}
		}
	}
}

func qualified(object types.Object) string { return object.Pkg().Name() + "." + object.Name() }
