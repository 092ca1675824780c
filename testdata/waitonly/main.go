// Waitonly uses all of package waitfor and nothing else of the library, to show what that weighs.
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
