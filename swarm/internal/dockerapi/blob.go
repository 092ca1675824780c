package dockerapi

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/converge"
)

// BlobKind is secrets or configs, which the API treats alike.
type BlobKind string

// The kinds.
const (
	Secrets BlobKind = "/secrets"
	Configs BlobKind = "/configs"
)

// Blob is a secret or a config as it was read. A config's members are a subset of a secret's.
type Blob struct {
	engine.Secret
	stored stored
}

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (b *Blob) UnmarshalJSON(text []byte) error { return decodeStored(text, &b.Secret, &b.stored) }

// Blobs lists the secrets or configs whose names begin with any of the prefixes.
func (c *Client) Blobs(ctx context.Context, kind BlobKind, prefixes ...string) ([]Blob, error) {
	return c.listBlobs(ctx, kind, filterQuery("name", prefixes...))
}

// LabelledBlobs lists the secrets or configs that have all the labels.
func (c *Client) LabelledBlobs(ctx context.Context, kind BlobKind, labels ...string) ([]Blob, error) {
	if s := snapshotOf(ctx); s != nil && slices.Equal(labels, []string{s.label}) {
		all, err := s.readObjects(ctx, c)
		return all.blobs[kind], err
	}
	return c.listBlobs(ctx, kind, filterQuery("label", labels...))
}

func (c *Client) listBlobs(ctx context.Context, kind BlobKind, query url.Values) ([]Blob, error) {
	return readList(ctx, c, request{path: string(kind), query: query}, func(b Blob) string { return b.ID })
}

// InspectBlob returns the secret or config of that name, or one whose ID begins with the name. An empty
// list does not prove that there is none, since the daemon also says "not found" when its lookup has failed.
func (c *Client) InspectBlob(ctx context.Context, kind BlobKind, name string) ([]Blob, error) {
	found, err := read(ctx, c, request{path: string(kind) + "/" + name}, func(b Blob) bool { return b.ID != "" })
	switch {
	case Status(err) == http.StatusNotFound, MessageContains(err, "is ambiguous"):
		return nil, nil
	case err != nil:
		return nil, err
	default:
		return []Blob{found}, nil
	}
}

// CreateBlob returns the ID of the new secret or config, and hides the secrets in an error.
func (c *Client) CreateBlob(ctx context.Context, kind BlobKind, spec engine.SecretSpec, secrets ...string) (string, converge.Outcome) {
	return c.create(ctx, request{path: string(kind) + "/create", body: spec}, secrets...)
}

// RelabelBlob replaces the labels, which are all that can change.
func (c *Client) RelabelBlob(ctx context.Context, kind BlobKind, live Blob, labels map[string]string) converge.Outcome {
	return update(ctx, c, request{path: string(kind) + "/" + live.ID + "/update"}, live.stored,
		engine.Annotations{Labels: live.Spec.Labels}, engine.Annotations{Labels: labels})
}

// RemoveBlob deletes a secret or config.
func (c *Client) RemoveBlob(ctx context.Context, kind BlobKind, id string) converge.Outcome {
	return c.write(ctx, request{method: http.MethodDelete, path: string(kind) + "/" + id})
}
