//go:build !linux

package waitfor

import (
	"context"
	"errors"
	"fmt"
)

func (*tally) addSockDiag(context.Context) error {
	return fmt.Errorf("NetlinkCounter needs Linux: %w", errors.ErrUnsupported)
}
