package stack

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/swarm/stack/internal/composefile"
)

// Source says which Compose files make a stack.
type Source struct {
	// Name is the stack's name. It is required, unless the files have a top-level name.
	Name string

	// Files are the paths of the Compose files, of which each is merged over the files before it.
	// Relative paths inside the files start from the first file's directory, and in an included or extended file from its own.
	Files []string

	// Env takes the place of the process's environment, unless it is nil. It supplies ${NAME}, the entries of
	// environment that have no value, the secrets and configs that come from a variable, and HOME for ~.
	Env map[string]string
	// DotEnv is the path of a .env file, with further variables. Env takes precedence. Empty means no such file.
	DotEnv string

	// Profiles are the active profiles. A service that has profiles is left out unless one of its profiles is active.
	Profiles []string
}

// Validate returns an [ensure.InvalidError] for a Source that is wrong in itself, or nil. It reads no file.
func (s Source) Validate() error {
	var problems errs.Problems
	if s.Name != "" {
		validateName(&problems, s.Name)
	}
	if len(s.Files) == 0 || slices.Contains(s.Files, "") {
		problems.Add("files", "needs the path of at least one Compose file, and no empty path")
	}
	return problems.Err()
}

// Load reads Compose files, with the env files, secrets and configs that they name. It sends no request, and prints nothing.
// For files that `docker stack deploy` accepts, the spec has the values that the command would send, except where
// the command loses or garbles a setting; docs/swarm-stacks.md lists the cases. Load also
// takes the rest of the Compose specification, such as extends, include and the long form of depends_on.
//
// [Spec.Warnings] lists each unset variable, and each key that has no effect in a swarm. An unknown key, a wrong value, a file
// that cannot be read, and a port that is bound to one address, which a swarm would publish on all, are [ensure.ErrInvalid].
// A problem has the file and the line in its Message, and as its Field the key's path, unless the whole file is at fault.
//
// A Compose or env file can have 4 MiB, and a Compose file 32 levels and 400,000 values, with its aliases
// expanded. A stack can have 100 Compose files, and can expand to 64 MiB.
func Load(ctx context.Context, source Source) (Spec, error) {
	spec, err := load(ctx, source)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return Spec{}, errs.About(strings.TrimSpace("swarm stack "+source.Name), err)
	}
	return spec, nil
}

func load(ctx context.Context, source Source) (Spec, error) {
	if err := source.Validate(); err != nil {
		return Spec{}, err
	}
	reader := composefile.NewReader(source.variables())
	if source.DotEnv != "" {
		reader.AddDotEnv(source.DotEnv)
	}
	root := reader.Read(ctx, source.Files)
	if err := reader.Err(); err != nil { // a value that is missing would only cause further problems
		return Spec{}, err
	}

	c := converter{root: root, origins: map[string]*composefile.Value{}}
	if c.spec.Name = cmp.Or(source.Name, root.Get("name").Text()); c.spec.Name == "" {
		return Spec{}, errs.Invalid("name", "is required, since the files have no top-level name")
	}
	root.Get("version").Ignore()
	c.convert(source.Profiles)
	if root.ReportUnread(); reader.Err() == nil {
		c.validate()
	}
	c.spec.Warnings = reader.Warnings()
	return c.spec.labelled(), reader.Err()
}

func (s Source) variables() map[string]string {
	variables := map[string]string{}
	if maps.Copy(variables, s.Env); s.Env == nil {
		for _, variable := range os.Environ() {
			name, value, _ := strings.Cut(variable, "=")
			variables[name] = value
		}
	}
	return variables
}
