//go:build !linux

package waitfor

import (
	"os"
	"time"
)

func birthTime(*os.File) time.Time { return time.Time{} }
