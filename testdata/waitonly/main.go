// Waitonly uses the conditions and counters of the first release and nothing else, to show that they stay light.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/ensure/ensure/waitfor"
)

func main() {
	target := os.Args[1]
	fmt.Println(waitfor.Until(context.Background(), waitfor.Any{
		waitfor.All{waitfor.PortOpen{Address: target}, waitfor.HTTP{URL: target}, waitfor.FileMatches{Path: target}, waitfor.PathExists{Path: target}},
		waitfor.PortClosed{Address: target},
		waitfor.PathAbsent{Path: target},
		waitfor.Drained{Counter: waitfor.NetlinkCounter{}},
		waitfor.Drained{Counter: waitfor.GopsutilCounter{}},
	}, &waitfor.Options{Logger: slog.Default()}))
}
