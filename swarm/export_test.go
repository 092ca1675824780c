package swarm

import engine "github.com/docker/docker/api/types/swarm"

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
