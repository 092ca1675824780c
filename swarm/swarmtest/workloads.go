package swarmtest

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	dockernet "github.com/docker/docker/api/types/network"
	engine "github.com/docker/docker/api/types/swarm"
)

// workloads is what a swarm runs. Its fields are exported so that it can be copied through JSON.
type workloads struct {
	Services []*service
	Tasks    []*task
	Secrets  []*blob
	Configs  []*blob
	Networks []*dockernet.Inspect
}

// stamp gives a new object its ID and times.
func (c *cluster) stamp(meta *engine.Meta) (id string) {
	meta.CreatedAt = time.Now()
	c.touch(meta)
	return c.network.newID()
}

// find tries the ID, then the name, then a prefix of the ID.
func find[T any](kind string, items []T, wanted string, identify func(T) (id, name string)) (found T, _ *Fault) {
	for _, matches := range []func(id, name string) bool{
		func(id, _ string) bool { return id == wanted },
		func(_, name string) bool { return name == wanted },
		func(id, _ string) bool { return strings.HasPrefix(id, wanted) },
	} {
		switch all := keep(items, func(item T) bool { return matches(identify(item)) }); len(all) {
		case 0:
		case 1:
			return all[0], nil
		default:
			return found, refusal(http.StatusBadRequest, "%s %s is ambiguous (%d matches found)", kind, wanted, len(all))
		}
	}
	return found, refusal(http.StatusNotFound, "%s %s not found", kind, wanted)
}

// keep returns a new list, which is never nil.
func keep[T any](items []T, holds func(T) bool) []T {
	return slices.DeleteFunc(append([]T{}, items...), func(item T) bool { return !holds(item) })
}

func (r request) filter(key string) []string { return r.filters.Get(key) }

// selects applies the filter "name", which matches a prefix, and the filter "label".
func (r request) selects(object engine.Annotations) bool {
	return r.allows("name", func(prefix string) bool { return strings.HasPrefix(object.Name, prefix) }) && r.hasLabels(object.Labels)
}

// allows reports whether a filter is absent, or has a value that matches.
func (r request) allows(key string, matches func(value string) bool) bool {
	values := r.filter(key)
	return len(values) == 0 || slices.ContainsFunc(values, matches)
}

func (r request) hasLabels(labels map[string]string) bool {
	return r.filters.MatchKVList("label", labels)
}

func alreadyExists(kind, name string) *Fault {
	return rpcRefusal(http.StatusConflict, "AlreadyExists", "%s %s already exists", kind, name)
}

func copyOf[T any](value T) (twin T) {
	_ = json.Unmarshal(encode(value), &twin) // just encoded
	return twin
}
