package waitfor

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/windows"
)

// Wine has no network shares, so it never gives most of these errors.
func TestWhichErrorsMeanAbsence(t *testing.T) {
	path := filepath.Join(t.TempDir(), "app.pid")
	for _, c := range []struct {
		errs   []error // of the first access and of any second
		absent bool
	}{
		{[]error{windows.ERROR_FILE_NOT_FOUND, windows.ERROR_FILE_NOT_FOUND}, true},
		{[]error{windows.ERROR_PATH_NOT_FOUND, windows.ERROR_PATH_NOT_FOUND}, true},
		{[]error{windows.ERROR_PATH_NOT_FOUND, windows.ERROR_BAD_NETPATH}, false},
		{[]error{windows.ERROR_PATH_NOT_FOUND, windows.ERROR_SHARING_VIOLATION}, false},
		{[]error{windows.ERROR_BAD_NETPATH}, false},
		{[]error{windows.ERROR_BAD_NET_NAME}, false},
		{[]error{windows.ERROR_NETNAME_DELETED}, false},
		{[]error{windows.ERROR_NOT_READY}, false},
		{[]error{windows.ERROR_ACCESS_DENIED}, false},
	} {
		accesses := 0
		_, err := confirmingAbsence(path, func() (int, error) {
			accesses++
			return 0, &fs.PathError{Op: "open", Path: path, Err: c.errs[accesses-1]}
		})
		assert.Equal(t, c.absent, isAbsent(err), c.errs)
		assert.Len(t, c.errs, accesses)
	}
}

func TestRootsAndLongPaths(t *testing.T) {
	for path, root := range map[string]string{
		`C:\a\b`: `C:\`, `c:/a`: `c:\`, `\\?\C:\a`: `C:\`, `\\.\C:\a`: `C:\`, `C:\`: "", `\\.\pipe\a`: "", `\\.\COM9`: "",
		`\\host\share`: `\\host\share\`, `//host/share/a`: `\\host\share\`, `\\?\unc\host\share\a`: `\\host\share\`,
	} {
		assert.Equal(t, root, rootOf(path), path)
	}
	long := strings.Repeat(`\directory`, 30)
	for path, spelled := range map[string]string{
		`C:/a`: `C:/a`, `C:/a/..` + long: `\\?\C:` + long, `\\host\share` + long: `\\?\UNC\host\share` + long, `\\?\C:` + long: `\\?\C:` + long,
	} {
		assert.Equal(t, spelled, withoutLengthLimit(path))
	}
}

// Wine has no Unix sockets, so the errors are given.
func TestWhenASocketIsGone(t *testing.T) {
	dir := t.TempDir()
	assert.True(t, socketIsGone(t.Context(), dir+`\run\app.sock`, windows.WSAENETDOWN))
	assert.False(t, socketIsGone(t.Context(), dir, windows.WSAENETDOWN))
	assert.False(t, socketIsGone(t.Context(), dir+`\run\app.sock`, windows.WSAEAFNOSUPPORT))
	assert.False(t, socketIsGone(t.Context(), `\\127.0.0.1\ensure-no-such-share\app.sock`, windows.WSAENETDOWN))
}

func TestAFileThatLooksTheSameIsSeldomOpened(t *testing.T) {
	path := filepath.Join(t.TempDir(), "app.log")
	require.NoError(t, os.WriteFile(path, []byte("starting\n"), 0o600))
	synctest.Test(t, func(t *testing.T) {
		w := newWait(t.Context(), time.Now(), 0, true)
		f, reads := &follower{FileMatches: FileMatches{Path: path}, stream: w.compile("ready")}, 0
		for range 100 {
			if f.poll(t.Context()); !f.lastRead.reused {
				reads++
			}
			time.Sleep(10 * time.Millisecond)
		}
		assert.Equal(t, 5, reads, "in a second")
	})
}
