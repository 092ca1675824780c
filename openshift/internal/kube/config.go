package kube

import (
	"cmp"
	"os"
	"regexp"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/ensure/ensure/internal/errs"
)

// loadConfig returns a config that may be modified.
func loadConfig(kubeconfig, context string, callers *rest.Config) (*rest.Config, error) {
	switch {
	case callers == nil:
		return loadKubeconfig(kubeconfig, context)
	case kubeconfig != "" || context != "":
		return nil, errs.Invalid("rest", "give either REST, or Kubeconfig and Context")
	case callers.Host == "":
		return nil, errs.Invalid("rest.host", "the config has no Host")
	default:
		return rest.CopyConfig(callers), nil
	}
}

func loadKubeconfig(path, context string) (*rest.Config, error) {
	// The default rules would also migrate old files, and warn on standard error.
	rules := clientcmd.ClientConfigLoadingRules{ExplicitPath: path, Precedence: clientcmd.NewDefaultClientConfigLoadingRules().Precedence}
	files := strings.Join(rules.GetLoadingPrecedence(), ", ")
	merged, err := rules.Load()
	if err != nil {
		return nil, invalidKubeconfig(files, err)
	}
	if len(merged.Clusters) == 0 {
		// If the caller named a file or a context, the pod's own cluster may well be the wrong cluster.
		if path == "" && context == "" && os.Getenv(clientcmd.RecommendedConfigPathEnvVar) == "" {
			if config, err := rest.InClusterConfig(); err == nil {
				return config, nil
			}
		}
		return nil, errs.Invalid("kubeconfig", "%s is missing or names no cluster; log in with oc, or set Kubeconfig", files)
	}
	if cmp.Or(context, merged.CurrentContext) == "" {
		return nil, errs.Invalid("kubeconfig", "%s has no current context; set Context", files)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*merged, context, &clientcmd.ConfigOverrides{}, &rules).ClientConfig()
	if err != nil {
		return nil, invalidKubeconfig(files, err)
	}
	return config, nil
}

// quotedCredentials matches the part of a client-go error that quotes a whole list of users, or a proxy's URL.
var quotedCredentials = regexp.MustCompile(`(?s)( in list|'proxy-url').*`)

// invalidKubeconfig wraps err only if err quotes no credentials.
func invalidKubeconfig(files string, err error) error {
	if text := quotedCredentials.ReplaceAllString(err.Error(), "$1"); text != err.Error() {
		return errs.Invalid("kubeconfig", "%s: %s", files, text)
	}
	return errs.Invalid("kubeconfig", "%s: %w", files, err)
}
