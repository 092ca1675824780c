package ecs

import (
	"math"
	"strings"

	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

func validateClient(problems *errs.Problems, client *ecsapi.Client) {
	if client.Client == nil {
		problems.Add("client", "is nil")
	}
}

func validateName(problems *errs.Problems, field, name string) {
	if name == "" {
		problems.Add(field, "is required")
	} else if !ecsapi.ValidName(name) {
		problems.Add(field, "%q is not %s", name, ecsapi.NameRule)
	}
}

// validateRevisionRef accepts an empty reference.
func validateRevisionRef(problems *errs.Problems, field, ref string) {
	if _, ok := ecsapi.ParseRevisionRef(ref); !ok && ref != "" {
		problems.Add(field, "%q is not a family, family:revision or a task definition's ARN", ref)
	}
}

func validateCount(problems *errs.Problems, field string, count *int) {
	if n := ptr.Value(count); n < 0 || n > math.MaxInt32 {
		problems.Add(field, "%d is not between 0 and %d", n, math.MaxInt32)
	}
}

func validateLength[T any](problems *errs.Problems, field string, list []T, limit int) {
	if len(list) > limit {
		problems.Add(field, "%d are given, and ECS allows %d", len(list), limit)
	}
}

// feature is a setting that is not allowed everywhere, and whether a spec uses it.
type feature struct {
	path  string
	value string // empty if any value of the field counts
	used  bool
}

func (f feature) String() string { return strings.TrimSpace(f.path + " " + f.value) }

// usedFeatures returns the features that are used, with a prefix before each path.
func usedFeatures(prefix string, features ...feature) (used []feature) {
	for _, f := range features {
		if f.path = prefix + f.path; f.used {
			used = append(used, f)
		}
	}
	return used
}

func joinFeatures(features []feature) string {
	names := make([]string, len(features))
	for i, f := range features {
		names[i] = f.String()
	}
	return strings.Join(names, ", ")
}

// forbid adds a problem for each feature.
func forbid(problems *errs.Problems, features []feature, why string) {
	for _, f := range features {
		problems.Add(f.path, "%s", strings.TrimSpace(f.value+" "+why))
	}
}
