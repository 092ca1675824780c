package waitfor

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWorkThatBlocksIsAbandoned(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	release := make(chan struct{})
	defer close(release)
	_, err := abandonable(ctx, func() (int, error) {
		cancel()
		<-release
		return 0, nil
	})
	require.ErrorIs(t, err, context.Canceled)
}
