// Package specfile reads specs, and structs of your own that hold them, from JSON or YAML. It is for
// tools that keep their resources in a file, and it drops nothing silently.
package specfile

import (
	"github.com/ensure/ensure/internal/datafile"
	"github.com/ensure/ensure/internal/errs"
)

// Parse reads a file's one document as a T.
//
// A key is the name of an exported field, without regard to case and underscores. A json or yaml tag of "-"
// hides a field, and other tags are not read. An embedded struct is a field like any other. Null leaves a
// field unset, and an empty list stays empty. An ECS task definition or service, wherever it stands, is read
// as the parsers of package ecs read it.
//
// A single value is read as its field needs, and text stays as it was typed, so 1.10 is "1.10":
//
//   - a [time.Duration] needs a unit, as in 30s;
//   - an [io/fs.FileMode] is octal with a leading zero, as in 0440;
//   - a []byte is the text itself, not base64;
//   - an [encoding.TextUnmarshaler], such as [github.com/ensure/ensure.Secret], reads itself;
//   - a number is decimal with no leading zero; an int or uint has 32 bits, and other integers at most 53.
//
// UTF-16, byte order marks, YAML anchors and merge keys are understood. A key that is unknown or
// repeated, a value of the wrong type or range, and a field that no file can give, such as a function, are
// [github.com/ensure/ensure.ErrInvalid], with the line. So is a file that is empty, or is over
// 1 MiB, 32 levels or 100,000 values with aliases expanded.
//
// Only the form is checked. The function that is given a spec checks its meaning.
func Parse[T any](data []byte) (T, error) {
	value, err := datafile.Read[T](data)
	return value, errs.About("spec file", err)
}
