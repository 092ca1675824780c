package swarm

import (
	"maps"
	"slices"
	"strings"
	"text/template/parse"

	"github.com/ensure/ensure/internal/errs"
)

// validateTemplate checks the syntax of a value that the daemon expands for each task. The parser's own
// error would quote part of the value, which may be a secret.
func validateTemplate(problems *errs.Problems, field, value string) {
	if !strings.Contains(value, "{{") {
		return
	}
	tree := parse.New(field)
	tree.Mode = parse.SkipFuncCheck // only the daemon knows its functions
	if _, err := tree.Parse(value, "", "", map[string]*parse.Tree{}); err != nil {
		problems.Add(field, `is not a valid template, and Docker expands it as a Go template; write a literal {{ as {{"{{"}}`)
	}
}

func validateTemplates(problems *errs.Problems, field string, values map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		name, _, _ := strings.Cut(key, "=") // the rest may be a value
		validateTemplate(problems, field+"["+name+"]", values[key])
	}
}
