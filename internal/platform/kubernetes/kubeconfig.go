package kubernetes

import (
	"cmp"
	"errors"
	"io/fs"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"tilemark/internal/support/textfile"
)

// loadKubeconfig returns the client's settings from the study's kubeconfigs, or else from those that kubectl would use.
func loadKubeconfig(s Settings) (*rest.Config, error) {
	loader, err := kubeconfigLoader(s)
	if err != nil {
		return nil, err
	}
	raw, err := loader.RawConfig()
	if err != nil {
		return nil, err
	}
	if context := raw.Contexts[cmp.Or(s.Context, raw.CurrentContext)]; context != nil {
		var named []string
		if cluster := raw.Clusters[context.Cluster]; cluster != nil {
			named = append(named, cluster.CertificateAuthority)
		}
		if user := raw.AuthInfos[context.AuthInfo]; user != nil {
			named = append(named, user.ClientCertificate, user.ClientKey, user.TokenFile)
		}
		if err := checkSizes(named); err != nil {
			return nil, err
		}
	}
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no kubeconfig names a cluster")
	}
	return config, err
}

func kubeconfigLoader(s Settings) (clientcmd.ClientConfig, error) {
	overrides := &clientcmd.ConfigOverrides{CurrentContext: s.Context}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules = nil
	if len(s.Hosts) == 1 {
		rules.ExplicitPath = s.Hosts[0]
	} else if len(s.Hosts) > 1 {
		rules.Precedence = s.Hosts
	}
	paths := rules.GetLoadingPrecedence()
	if len(paths) != 1 || !isPipe(paths[0]) {
		return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides), checkSizes(paths)
	}
	// A pipe keeps credentials off the disk, and its size is known only by reading it.
	text, err := textfile.ReadFile(paths[0], textfile.Credentials)
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.Load(text)
	if err != nil {
		return nil, err
	}
	return clientcmd.NewDefaultClientConfig(*config, overrides), nil
}

func isPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Type() == fs.ModeNamedPipe
}

func checkSizes(paths []string) error {
	for _, path := range paths {
		if err := textfile.CheckFile(path, textfile.Credentials); err != nil {
			return err
		}
	}
	return nil
}
