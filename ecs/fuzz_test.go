package ecs

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/ecs/internal/ecsapi"
)

// FuzzSpecText gives one text to each small parser of a spec. What one accepts must read back as itself,
// or a second call would see a change.
func FuzzSpecText(f *testing.F) {
	for _, seed := range []string{"web:12", "arn:aws:ecs:us-east-1:123456789012:task-definition/web:1", "0.25 vCPU", " 0.5GB", "512"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if ref, ok := ecsapi.ParseRevisionRef(text); ok {
			again, ok := ecsapi.ParseRevisionRef(ref.String())
			require.True(t, ok)
			require.Equal(t, ref, again)
		}
		for _, unit := range []sizeUnit{vCPU, gigabyte} {
			if size, ok := unit.parse(text); ok {
				require.True(t, unit.same(text, strconv.Itoa(size)))
			}
		}
	})
}
