//go:build !linux

package waitfor

import (
	"context"
	"errors"
	"fmt"
)

func (*tally) addSockDiag(context.Context, string) error {
	return fmt.Errorf("NetlinkCounter needs Linux: %w", errors.ErrUnsupported)
}

func listForwarded(context.Context, string, ConnQuery) (flowTable, error) {
	return nil, fmt.Errorf("ConntrackCounter needs Linux: %w", errors.ErrUnsupported)
}

func listListeners() (map[uint16]uint64, error) { return nil, errors.ErrUnsupported }

func tracksConnections() bool { return false }
