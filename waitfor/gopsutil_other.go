//go:build !linux

package waitfor

import (
	"context"

	psnet "github.com/shirou/gopsutil/v3/net"
)

func listSockets(ctx context.Context) ([]psnet.ConnectionStat, error) {
	return psnet.ConnectionsWithContext(ctx, "tcp")
}
