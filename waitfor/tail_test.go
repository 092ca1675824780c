package waitfor

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/textsearch"
)

// unreadable stands for a file whose reads fail for a time, on a locked range or a share that has dropped.
func unreadable(t *testing.T, text string) (*os.File, fs.FileInfo) {
	path := filepath.Join(t.TempDir(), "app.log")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = file.Close() })
	info, err := file.Stat()
	require.NoError(t, err)
	return file, info
}

func TestAFailedReadDoesNotDropTheMark(t *testing.T) {
	for _, filler := range []string{"", strings.Repeat("old line\n", 10_000)} {
		broken, info := unreadable(t, filler+"ready\n")
		mark, err := MarkEnd(broken.Name())
		require.NoError(t, err)
		pattern, err := textsearch.Compile("ready")
		require.NoError(t, err)
		tail, err := openTail(broken.Name(), info, textsearch.NewStream(pattern, nil), mark)
		require.NoError(t, err)
		working := tail.file
		t.Cleanup(func() { _ = working.Close() })

		for _, tail.file = range []*os.File{broken, working, broken, working} {
			match, err := tail.read(t.Context())
			assert.Equal(t, tail.file == broken, err != nil, err)
			assert.Nil(t, match, "the line is from before the mark")
		}
	}
}

func TestAFileThatCannotBeReadGetsNoMark(t *testing.T) {
	_, err := markEnd(unreadable(t, "ready\n"))
	require.ErrorAs(t, err, new(*fs.PathError))
	require.NotErrorIs(t, err, ensure.ErrInvalid)
}

func TestWhichFilesHaveText(t *testing.T) {
	for mode, want := range map[fs.FileMode]bool{
		0o600: true, fs.ModeIrregular | 0o666: true,
		fs.ModeDir: false, fs.ModeDir | fs.ModeIrregular: false, fs.ModeNamedPipe: false, fs.ModeSocket: false, fs.ModeDevice: false,
	} {
		assert.Equal(t, want, hasText(mode), mode)
	}
}
