package ecs

import (
	"fmt"
	"slices"
	"strings"
)

// refusals are the reasons why ECS is expected to refuse a write. They become a warning in the plan,
// and the write is still sent: ECS relaxes its rules over time, so ECS decides.
type refusals []string

func (r *refusals) addIf(refused bool, format string, args ...any) {
	if refused {
		*r = append(*r, fmt.Sprintf(format, args...))
	}
}

func (r *refusals) addIfOutside(at string, value *int32, least, most int32) {
	r.addIf(value != nil && (*value < least || *value > most), "%s must be between %d and %d", at, least, most)
}

// warnings returns one warning with all the reasons, or none.
func (r refusals) warnings() []string {
	if len(r) == 0 {
		return nil
	}
	return []string{"ECS will refuse this: " + strings.Join(r, "; ")}
}

// enum is one of the SDK's string types that lists its values.
type enum[E any] interface {
	~string
	Values() []E
}

// known reports whether the value is unset, or is listed by the SDK that the program is built with.
func known[E enum[E]](value E) bool { return value == "" || slices.Contains(value.Values(), value) }

func addIfUnknown[E enum[E]](r *refusals, at string, value E) {
	r.addIf(!known(value), "%s: %s is not one of %v", at, value, value.Values())
}
