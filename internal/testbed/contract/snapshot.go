package contract

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// Snapshot returns what a server holds in a form that another world can equal: as JSON, with its lists
// of objects sorted, and without the keys that are volatile, such as IDs and times.
func Snapshot(t *testing.T, state any, volatile ...string) string {
	t.Helper()
	encoded, err := json.Marshal(state)
	require.NoError(t, err)
	var tree any
	require.NoError(t, json.Unmarshal(encoded, &tree))
	strip(tree, volatile)
	encoded, err = json.MarshalIndent(tree, "", " ")
	require.NoError(t, err)
	return string(encoded)
}

func strip(tree any, volatile []string) {
	switch tree := tree.(type) {
	case map[string]any:
		for key, value := range tree {
			if value == nil || slices.Contains(volatile, key) {
				delete(tree, key)
			}
			strip(value, volatile)
		}
	case []any:
		for _, item := range tree {
			strip(item, volatile)
		}
		if !slices.ContainsFunc(tree, func(item any) bool { _, text := item.(string); return text }) {
			slices.SortFunc(tree, func(a, b any) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		}
	}
}
