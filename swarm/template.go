package swarm

import (
	"maps"
	"slices"
	"strings"
	"text/template/parse"

	"github.com/ensure/ensure/internal/old/fault"
)

// validateTemplate checks the syntax of a value that the daemon expands for each task. The parser's own
// error would quote part of the value, which may be a secret.
func validateTemplate(faults *fault.List, field, value string) {
	if !strings.Contains(value, "{{") {
		return
	}
	tree := parse.New(field)
	tree.Mode = parse.SkipFuncCheck // only the daemon knows its functions
	if _, err := tree.Parse(value, "", "", map[string]*parse.Tree{}); err != nil {
		faults.Addf(`%s is not a valid template, and Docker expands it as a Go template; write a literal {{ as {{"{{"}}`, field)
	}
}

func validateTemplates(faults *fault.List, field string, values map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		name, _, _ := strings.Cut(key, "=") // the rest may be a value
		validateTemplate(faults, field+"["+name+"]", values[key])
	}
}
