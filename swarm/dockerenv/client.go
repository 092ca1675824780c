// Package dockerenv reads the docker command's own configuration: its contexts, with their TLS files and
// ssh:// hosts, and its registry logins. It is apart from package swarm because it links Docker's command-line packages.
package dockerenv

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	dockercontext "github.com/docker/cli/cli/context"
	"github.com/docker/cli/cli/context/store"
	"github.com/docker/docker/client"

	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/swarm"
)

// Config says where to look. The zero value follows the environment, as the docker command does.
type Config struct {
	_ [0]func()

	// Context names a context, as the flag --context does. Empty means DOCKER_HOST if that is set, then
	// DOCKER_CONTEXT, and then the context that `docker context use` has chosen.
	Context string

	// Dir holds config.json and the contexts, as the flag --config does. Empty means DOCKER_CONFIG, or else ~/.docker.
	Dir string
}

const defaultContext = "default"

// NewClient returns a client for a context's daemon, without connecting. The caller should close the client.
// It returns [ensure.ErrNotFound] for a context that does not exist, and [ensure.ErrInvalid] for damaged files.
//
// An ssh:// host is reached by running ssh, which must be able to log in without a prompt, and which runs
// `docker system dial-stdio` on the host. A failed login is not retried, since repeated failures can lock an
// account: the call fails, and so do the client's other calls for the next 30 seconds.
func NewClient(from Config) (*swarm.Client, error) {
	clientConfig, err := from.resolve()
	if err != nil {
		return nil, errs.About("docker context", err)
	}
	return swarm.NewClient(clientConfig)
}

func (c Config) resolve() (none swarm.ClientConfig, _ error) {
	name, host := c.Context, os.Getenv(client.EnvOverrideHost)
	if name == "" && host == "" {
		if name = os.Getenv("DOCKER_CONTEXT"); name == "" {
			file, err := c.load()
			if err != nil {
				return none, err
			}
			name = file.CurrentContext
		}
	}
	switch {
	case name != "" && name != defaultContext:
		return c.ofContext(name)
	case isSSH(host):
		return overSSH(host)
	case host == "":
		return swarm.ClientConfig{Host: client.DefaultDockerHost}, nil
	default:
		return swarm.ClientConfig{}, nil // which follows DOCKER_HOST and the TLS variables
	}
}

// dir does not ask package config, which remembers its first answer for the whole process.
func (c Config) dir() (string, error) {
	if dir := cmp.Or(c.Dir, os.Getenv(config.EnvOverrideConfigDir)); dir != "" {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", errs.Invalid("dir", "%w; set Dir", err)
	}
	return filepath.Join(home, ".docker"), nil
}

func (c Config) load() (*configfile.ConfigFile, error) {
	dir, err := c.dir()
	if err != nil {
		return nil, err
	}
	file, err := config.Load(dir)
	if err != nil {
		return nil, errs.Invalid("", "%w", err)
	}
	return file, nil
}

// dockerEndpoint names the part of a context that is about its daemon.
const dockerEndpoint = "docker"

func (c Config) ofContext(name string) (none swarm.ClientConfig, _ error) {
	dir, err := c.dir()
	if err != nil {
		return none, err
	}
	contexts := store.New(filepath.Join(dir, "contexts"),
		store.NewConfig(nil, store.EndpointTypeGetter(dockerEndpoint, func() any { return new(dockercontext.EndpointMetaBase) })))
	metadata, err := contexts.GetMetadata(name)
	if errdefs.IsNotFound(err) {
		names, _ := store.Names(contexts) // only for the advice
		return none, errs.NotFound("docker context", name, "%s has the contexts %q", dir, slices.Sorted(slices.Values(append(names, defaultContext))))
	} else if err != nil {
		return none, errs.Invalid("", "%w", err)
	}

	switch endpoint, _ := metadata.Endpoints[dockerEndpoint].(dockercontext.EndpointMetaBase); {
	case endpoint.Host == "":
		return none, errs.Invalid("", "%q names no Docker host", name)
	case isSSH(endpoint.Host):
		return overSSH(endpoint.Host)
	case !strings.HasPrefix(endpoint.Host, "tcp://"):
		return swarm.ClientConfig{Host: endpoint.Host}, nil
	default:
		secure, err := tlsOf(contexts, name, endpoint.SkipTLSVerify)
		if err != nil {
			return none, errs.Invalid("", "the TLS files of %q: %w", name, err)
		}
		return swarm.ClientConfig{Host: endpoint.Host, TLS: secure}, nil
	}
}

// tlsOf returns nil for a context that does not use TLS.
func tlsOf(contexts store.Reader, name string, skipVerify bool) (*tls.Config, error) {
	files := map[string][]byte{}
	for _, file := range []string{"ca.pem", "cert.pem", "key.pem"} {
		if data, err := contexts.GetTLSData(name, dockerEndpoint, file); err == nil {
			files[file] = data
		} else if !errdefs.IsNotFound(err) {
			return nil, err
		}
	}
	if len(files) == 0 && !skipVerify {
		return nil, nil
	}
	secure := &tls.Config{InsecureSkipVerify: skipVerify} //nolint:gosec // the context asks for it
	if ca, ok := files["ca.pem"]; ok {
		if secure.RootCAs = x509.NewCertPool(); !secure.RootCAs.AppendCertsFromPEM(ca) {
			return nil, errors.New("ca.pem has no certificate")
		}
	}
	if files["cert.pem"] != nil || files["key.pem"] != nil {
		pair, err := tls.X509KeyPair(files["cert.pem"], files["key.pem"])
		if err != nil {
			return nil, fmt.Errorf("cert.pem and key.pem: %w", err)
		}
		secure.Certificates = []tls.Certificate{pair}
	}
	return secure, nil
}
