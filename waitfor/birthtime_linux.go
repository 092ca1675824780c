package waitfor

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

func birthTime(file *os.File) time.Time {
	var stat unix.Statx_t
	fd := int(file.Fd())
	if unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &stat) != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return time.Time{}
	}
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec))
}
