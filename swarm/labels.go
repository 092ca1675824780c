package swarm

import (
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/rolling"
)

// labelEdit is a spec's Labels, RemoveLabels and ReplaceLabels.
type labelEdit struct {
	set     map[string]string
	remove  []string
	replace bool
}

func (e labelEdit) validate(problems *errs.Problems) {
	e.validateAs(problems, "labels", "RemoveLabels")
}

func (e labelEdit) validateAs(problems *errs.Problems, field, removeField string) {
	for _, key := range slices.Sorted(maps.Keys(e.set)) {
		switch {
		case !utf8.ValidString(key) || !utf8.ValidString(e.set[key]):
			problems.Add(field+"["+key+"]", "is not valid UTF-8, so it would be stored altered")
		case slices.Contains(e.remove, key):
			problems.Add(field+"["+key+"]", "is both set and named in %s", removeField)
		}
	}
}

// apply returns the new labels, and the changes. Replacing spares the labels in which a maintenance stores its progress.
func (e labelEdit) apply(live map[string]string) (map[string]string, []ensure.Change) {
	return e.applyAs("labels", live)
}

func (e labelEdit) applyAs(path string, live map[string]string) (map[string]string, []ensure.Change) {
	remove := e.remove
	if e.replace {
		remove = slices.DeleteFunc(slices.Collect(maps.Keys(live)), func(key string) bool {
			_, wanted := e.set[key]
			return wanted || rolling.IsOwnKey(key) && !slices.Contains(e.remove, key)
		})
	}
	return diff.Labels(path, live, e.set, remove)
}
