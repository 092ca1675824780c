package dockerenv

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/cli/cli/config/credentials"
	helperclient "github.com/docker/docker-credential-helpers/client"
	helpers "github.com/docker/docker-credential-helpers/credentials"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/swarm"
)

// RegistryAuth returns the login that the docker command has for an image's registry, or the zero value if it has none.
// It looks in DOCKER_AUTH_CONFIG, then asks the registry's credential helper if config.json names a helper, and
// otherwise reads config.json itself. Nothing is cached: each call runs the helper, which is stopped if ctx ends.
func RegistryAuth(ctx context.Context, from Config, image string) (swarm.RegistryAuth, error) {
	auth, err := from.login(ctx, image)
	return auth, errs.About("docker login for "+image, err)
}

func (c Config) login(ctx context.Context, image string) (none swarm.RegistryAuth, _ error) {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return none, errs.Invalid("image", "%w", err)
	}
	registry := reference.Domain(named)
	if registry == "docker.io" {
		registry = "https://index.docker.io/v1/" // the key under which `docker login` stores Docker Hub
	}

	inline, err := config.LoadFromReader(strings.NewReader(os.Getenv(configfile.DockerEnvConfigKey)))
	if err != nil {
		return none, errs.Invalid("", `%s must be JSON such as {"auths": {"REGISTRY": {"auth": "BASE64"}}}`, configfile.DockerEnvConfigKey)
	}
	if auth, found := stored(inline, registry); found {
		return auth, nil
	}
	file, err := c.load()
	if err != nil {
		return none, err
	}
	helper, ownHelper := file.CredentialHelpers[registry]
	if !ownHelper {
		if helper = file.CredentialsStore; !file.ContainsAuth() {
			helper = credentials.DetectDefaultStore(helper)
		}
	}
	if helper != "" {
		return askHelper(ctx, "docker-credential-"+helper, registry)
	}
	auth, _ := stored(file, registry)
	return auth, nil
}

func stored(file *configfile.ConfigFile, registry string) (_ swarm.RegistryAuth, found bool) {
	auth, _ := credentials.NewFileStore(file).Get(registry) // the file is in memory
	return loginOf(auth.Username, auth.Password, auth.IdentityToken), auth.Password+auth.IdentityToken != ""
}

// loginOf leaves an absent value as the zero Secret, since a service sends any login that is not the zero value.
func loginOf(username, password, identityToken string) (auth swarm.RegistryAuth) {
	if password != "" {
		auth.Username, auth.Password = username, ensure.NewSecret(password)
	}
	if identityToken != "" {
		auth.IdentityToken = ensure.NewSecret(identityToken)
	}
	return auth
}

// askHelper runs the helper itself. Docker's own runner takes no context, and lets the helper print.
func askHelper(ctx context.Context, name, registry string) (none swarm.RegistryAuth, _ error) {
	const tokenUsername = "<token>"
	var complaint bytes.Buffer
	answer, err := helperclient.Get(func(args ...string) helperclient.Program {
		cmd := exec.CommandContext(ctx, name, args...) //nolint:gosec // the user's configuration names the helper
		cmd.Stderr, cmd.WaitDelay = &complaint, time.Second
		return program{cmd}
	}, registry)
	switch {
	case helpers.IsErrCredentialsNotFound(err):
		return none, nil
	case err != nil:
		return none, fmt.Errorf("%s: %w", name, cmp.Or(ctx.Err(), errs.Reword(err, strings.TrimSpace(err.Error()+" "+complaint.String()))))
	case answer.Username == tokenUsername:
		return loginOf("", "", answer.Secret), nil
	default:
		return loginOf(answer.Username, answer.Secret, ""), nil
	}
}

type program struct{ *exec.Cmd }

func (p program) Input(in io.Reader) { p.Stdin = in }

// Output drops a login that a helper has printed before it failed, since the error would quote the output.
func (p program) Output() ([]byte, error) {
	output, err := p.Cmd.Output()
	if err != nil && bytes.ContainsRune(output, '{') {
		return nil, err
	}
	return output, err
}
