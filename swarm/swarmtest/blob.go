package swarmtest

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	engine "github.com/docker/docker/api/types/swarm"
)

// blob is a secret or a config, whose JSON is the same.
type blob struct{ engine.Secret }

func (b *blob) identify() (id, name string) { return b.ID, b.Spec.Name }

// blobKind is "secret" or "config".
type blobKind string

const (
	secrets blobKind = "secret"
	configs blobKind = "config"
)

func (k blobKind) in(c *cluster) *[]*blob {
	if k == secrets {
		return &c.Secrets
	}
	return &c.Configs
}

func (k blobKind) show(b *blob) engine.Secret {
	shown := b.Secret
	if k == secrets {
		shown.Spec.Data = nil
	}
	return shown
}

// usedBy returns the IDs that a service refers to.
func (k blobKind) usedBy(spec serviceSpec) (ids []string) {
	if k == secrets {
		for _, ref := range spec.TaskTemplate.ContainerSpec.Secrets {
			ids = append(ids, ref.SecretID)
		}
		return ids
	}
	for _, ref := range spec.TaskTemplate.ContainerSpec.Configs {
		ids = append(ids, ref.ConfigID)
	}
	return ids
}

func (k blobKind) list(c *cluster, r request) (any, *Fault) {
	shown := []engine.Secret{}
	for _, b := range slices.Backward(*k.in(c)) {
		if r.selects(b.Spec.Annotations) {
			shown = append(shown, k.show(b))
		}
	}
	return shown, nil
}

func (k blobKind) inspect(c *cluster, r request) (any, *Fault) {
	b, failure := find(string(k), *k.in(c), r.id, (*blob).identify)
	if failure != nil {
		return nil, failure
	}
	return k.show(b), nil
}

func (k blobKind) create(c *cluster, r request) (any, *Fault) {
	b := new(blob)
	limit := map[blobKind]int{secrets: 500 << 10, configs: 1000 << 10}[k]
	switch failure := r.decode(&b.Spec); {
	case failure != nil:
		return nil, failure
	case b.Spec.Driver == nil && (len(b.Spec.Data) == 0 || len(b.Spec.Data) >= limit):
		return nil, invalidArgument(string(k) + " data must be larger than 0 and less than the limit")
	case slices.ContainsFunc(*k.in(c), func(other *blob) bool { return strings.EqualFold(other.Spec.Name, b.Spec.Name) }):
		return nil, alreadyExists(string(k), b.Spec.Name)
	}
	b.ID, b.Spec.Labels = c.stamp(&b.Meta), notNil(b.Spec.Labels)
	*k.in(c) = append(*k.in(c), b)
	return map[string]string{"ID": b.ID}, nil
}

func (k blobKind) update(c *cluster, r request) (any, *Fault) {
	var spec engine.SecretSpec
	b, failure := find(string(k), *k.in(c), r.id, (*blob).identify)
	if failure := cmp.Or(failure, r.decode(&spec)); failure != nil {
		return nil, failure
	}
	if spec.Name != b.Spec.Name || spec.Data != nil && !bytes.Equal(spec.Data, b.Spec.Data) {
		return nil, invalidArgument("only updates to Labels are allowed")
	}
	if failure := r.checkVersion(b.Version); failure != nil {
		return nil, failure
	}
	b.Spec.Labels = notNil(spec.Labels)
	c.touch(&b.Meta)
	return nil, nil
}

func (k blobKind) delete(c *cluster, r request) (any, *Fault) {
	b, failure := find(string(k), *k.in(c), r.id, (*blob).identify)
	if failure != nil {
		return nil, failure
	}
	for _, s := range c.Services {
		if slices.Contains(k.usedBy(s.Spec), b.ID) {
			return nil, invalidArgument(string(k) + " '" + b.Spec.Name + "' is in use by the following service: " + s.Spec.Name)
		}
	}
	*k.in(c) = keep(*k.in(c), func(other *blob) bool { return other != b })
	return nil, nil
}
