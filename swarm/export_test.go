package swarm

import (
	"context"

	engine "github.com/docker/docker/api/types/swarm"
)

// StoredFor returns what a spec would be stored as, where each name is its own ID.
func StoredFor(spec ServiceSpec) (engine.ServiceSpec, error) {
	stored := engine.ServiceSpec{Annotations: engine.Annotations{Name: spec.Name}, Mode: spec.Mode.forDaemon()}
	same := map[string]string{"1": "1"}
	update, err := compareService(stored, spec.normal(), nil)
	return update.appliedTo(stored, ids{same, same, same}), err
}

// Differences returns how many changes a spec would make to a stored one.
func Differences(stored engine.ServiceSpec, spec ServiceSpec) int {
	update, _ := compareService(stored, spec.normal(), nil)
	return len(update.Changes)
}

// Hasher is what the calls of one client share to check slow fingerprints.
type Hasher struct{ slow *slowHasher }

// NewHasher returns a Hasher that remembers nothing yet.
func NewHasher() Hasher { return Hasher{newSlowHasher()} }

// Check does the work of one call on a secret whose versions have these salts.
func (h Hasher) Check(ctx context.Context, salts []string) error {
	prints := fingerprinter{data: []byte("a"), hasher: h.slow}
	for _, salt := range salts {
		if _, _, err := prints.matches(ctx, "v1."+salt+".hash"); err != nil {
			return err
		}
	}
	return nil
}
