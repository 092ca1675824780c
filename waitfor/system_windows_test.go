package waitfor_test

import (
	"io/fs"
	"math/bits"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/windows"

	"github.com/ensure/ensure/waitfor"
)

// openAlone opens a file or directory that nothing else has open, and keeps others out until it is closed.
func openAlone(t *testing.T, path string) (closeIt func()) {
	t.Helper()
	handle, err := windows.CreateFile(windows.StringToUTF16Ptr(path), windows.GENERIC_READ, 0, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
	require.NoError(t, err, path)
	return func() { require.NoError(t, windows.CloseHandle(handle)) }
}

func TestNoHandleIsHeldBetweenPolls(t *testing.T) {
	unheld := func(t *testing.T, path string) func() { return func() { openAlone(t, path)() } }
	t.Run("on the file", func(t *testing.T) {
		log := newFile(t)
		log.write("starting\n")()
		play(t, log.matching("ready"), unheld(t, log.path), log.rotate(), unheld(t, log.rotated().path), log.write("ready\n"))
	})
	t.Run("on its directory", func(t *testing.T) {
		flag := newFile(t)
		play(t, waitfor.PathExists{Path: flag.path}, nothing, nothing, unheld(t, filepath.Dir(flag.path)), flag.write(""))
	})
}

func TestAFileThatItsWriterDoesNotShare(t *testing.T) {
	log := newFile(t)
	log.write("ready 1\n")()
	mark, err := waitfor.MarkEnd(log.path)
	require.NoError(t, err)
	release := openAlone(t, log.path)

	assert.True(t, check(t, waitfor.PathExists{Path: log.path}).Met)
	_, err = waitfor.Check(t.Context(), waitfor.FileMatches{Path: log.path, Pattern: "ready", Absent: true})
	require.ErrorIs(t, err, windows.ERROR_SHARING_VIOLATION)
	_, err = waitfor.MarkEnd(log.path)
	require.ErrorIs(t, err, windows.ERROR_SHARING_VIOLATION)

	result := play(t, waitfor.FileMatches{Path: log.path, Pattern: `ready (\d)`, After: mark},
		func() { release() }, nothing,
		together(log.append("more\n"), func() { release = openAlone(t, log.path) }), nothing,
		together(func() { release() }, log.append("ready 2\n")))
	assert.Equal(t, []string{"2"}, result.Groups)
}

// unusedDrive returns the root of a drive that is not there, as a mapped drive is not while it is disconnected.
func unusedDrive(t *testing.T) string {
	used, err := windows.GetLogicalDrives()
	require.NoError(t, err)
	const fromH = 1<<7 - 1
	return string(rune('A'+bits.TrailingZeros32(^(used|fromH)))) + `:\`
}

func TestWhatCannotBeReachedIsNotAbsent(t *testing.T) {
	const share = `\\127.0.0.1\ensure-no-such-share`
	for _, path := range []string{
		share, share + `\app.pid`, share + `\logs\app.log`, filepath.ToSlash(share) + "/app.pid", `\\?\UNC` + share[1:] + `\app.pid`,
		unusedDrive(t) + "app.pid", `\\?\` + unusedDrive(t) + `logs\app.log`,
	} {
		for _, condition := range []waitfor.Condition{
			waitfor.PathAbsent{Path: path}, waitfor.PathExists{Path: path}, waitfor.FileMatches{Path: path, Pattern: "a", Absent: true},
		} {
			result, err := waitfor.Check(t.Context(), condition)
			assert.False(t, result.Met, "%T of %s", condition, path)
			if assert.ErrorAs(t, err, new(*fs.PathError), "%T of %s", condition, path) {
				assert.NotErrorIs(t, err, fs.ErrNotExist)
			}
		}
		_, err := waitfor.MarkEnd(path)
		require.Error(t, err, "a mark at the beginning would let old lines match: %s", path)
	}
	require.Error(t, timesOut(t, waitfor.PathAbsent{Path: share + `\app.pid`}))
}

func TestWhatIsAbsentOnWindows(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	for _, path := range []string{
		dir + `\no\such\file`, `\\?\` + dir + `\no\such\file`, `no\such\file`, `\ensure-no\such\file`, `\\.\pipe\ensure-no-such-pipe`, unusedDrive(t),
	} {
		assert.True(t, check(t, waitfor.PathAbsent{Path: path}).Met, path)
	}
}

func TestSpellingsOfAPath(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	long := filepath.Join(strings.Repeat("d", 200), strings.Repeat("e", 200))
	require.NoError(t, os.MkdirAll(filepath.Join(dir, long), 0o700))
	for path, asked := range map[string]string{
		"a.log": "A.LOG", "b.log": filepath.ToSlash(dir) + "/b.log", "c.log": `\\?\` + dir + `\c.log`, "日本 é.log": "日本 é.log",
		long + `\a.log`: filepath.Join(dir, long, "a.log"), long + `\b.log`: long + `\b.log`,
	} {
		log := file{t, filepath.Join(dir, path)}
		play(t, waitfor.FileMatches{Path: asked, Pattern: "ready"}, log.write("a\n"), log.rotate(), log.rotated().append("ready\n"))
	}
}
