package waitfor

import (
	"context"

	psnet "github.com/shirou/gopsutil/v3/net"
)

// listSockets skips the lookup of each socket's owner, which is most of the cost.
func listSockets(ctx context.Context) ([]psnet.ConnectionStat, error) {
	return psnet.ConnectionsWithoutUidsWithContext(ctx, "tcp")
}
