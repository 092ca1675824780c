package dockerapi

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"

	"github.com/docker/docker/api/types/filters"
	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/converge"
)

// stored is what an update needs of the object that it replaces the spec of.
type stored struct {
	ID      string
	Version engine.Version
	Spec    json.RawMessage
}

// decodeStored decodes an object twice: as Docker's type, and with its spec left as JSON.
func decodeStored[T any](text []byte, typed *T, raw *stored) error {
	if err := json.Unmarshal(text, typed); err != nil {
		return err
	}
	return json.Unmarshal(text, raw)
}

// update sends the stored spec, patched by the differences between before and after. The daemon refuses it
// if another writer has changed the object since it was read.
func update[Spec any](ctx context.Context, c *Client, r request, live stored, before, after Spec, secrets ...string) converge.Outcome {
	spec, err := patch(live.Spec, before, after)
	if err != nil {
		return converge.Failed(err)
	}
	if r.query == nil {
		r.query = url.Values{}
	}
	r.query.Set("version", live.Version.String())
	r.method, r.body = http.MethodPost, spec
	return c.write(ctx, r, secrets...)
}

// readList reads a list of objects. The daemon never gives a list as null, or an object without an ID.
func readList[T any](ctx context.Context, c *Client, r request, id func(T) string) ([]T, error) {
	return remembered(ctx, r, func() ([]T, error) {
		return read(ctx, c, r, func(items []T) bool {
			return items != nil && !slices.ContainsFunc(items, func(item T) bool { return id(item) == "" })
		})
	})
}

// filterQuery returns the query that selects objects with any of the values, or all if there are none.
func filterQuery(key string, values ...string) url.Values {
	if len(values) == 0 {
		return nil
	}
	args := filters.NewArgs()
	for _, value := range values {
		args.Add(key, value)
	}
	encoded, _ := filters.ToJSON(args) // strings always encode
	return url.Values{"filters": {encoded}}
}
