//go:build deploy

package deploy_test

import (
	"errors"
	"io"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/safe4-proxy/safe4/internal/safe4test"
)

// object is the part of a Kubernetes object that the tests read.
type object struct {
	Kind     string
	Metadata struct{ Name, Namespace string }
	Data     map[string]string
	Spec     struct {
		pod      `yaml:",inline"`
		policy   `yaml:",inline"`
		Template struct {
			Metadata struct{ Labels map[string]string }
			Spec     pod
		}
	}
}

type pod struct {
	InitContainers []container `yaml:"initContainers"`
	Containers     []container
	Volumes        []struct {
		Name      string
		ConfigMap struct{ Name string } `yaml:"configMap"`
		Secret    struct {
			Name string `yaml:"secretName"`
		}
	}
}

type container struct {
	Args []string
	Env  []struct {
		Name, Value string
		From        struct {
			Secret struct{ Name, Key string } `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
	Mounts []struct {
		Name    string
		Path    string `yaml:"mountPath"`
		SubPath string `yaml:"subPath"`
	} `yaml:"volumeMounts"`
	Startup   probe `yaml:"startupProbe"`
	Readiness probe `yaml:"readinessProbe"`
	Liveness  probe `yaml:"livenessProbe"`
}

type probe struct {
	HTTP struct{ Path string } `yaml:"httpGet"`
	Exec struct{ Command []string }
}

type policy struct {
	Pods            selector `yaml:"podSelector"`
	Types           []string `yaml:"policyTypes"`
	Ingress, Egress []struct {
		From, To []struct {
			Namespaces selector `yaml:"namespaceSelector"`
			Pods       selector `yaml:"podSelector"`
		}
		Ports []struct{ Port int }
	}
}

type selector struct {
	Labels map[string]string `yaml:"matchLabels"`
	// In reads every expression as the chart writes it, with the operator In.
	In []struct {
		Key    string
		Values []string
	} `yaml:"matchExpressions"`
}

func (s selector) selects(labels map[string]string) bool {
	for key, value := range s.Labels {
		if labels[key] != value {
			return false
		}
	}
	for _, in := range s.In {
		if !slices.Contains(in.Values, labels[in.Key]) {
			return false
		}
	}
	return true
}

type objects []object

func parse(t *testing.T, manifest string) (all objects) {
	t.Helper()
	for decoder := yaml.NewDecoder(strings.NewReader(manifest)); ; {
		var next object
		err := decoder.Decode(&next)
		if errors.Is(err, io.EOF) {
			return all
		}
		safe4test.Must(t, err)
		all = append(all, next)
	}
}

func secret(namespace, name string, data map[string]string) object {
	made := object{Kind: "Secret", Data: data}
	made.Metadata.Namespace, made.Metadata.Name = namespace, name
	return made
}

func (all objects) get(t *testing.T, kind, namespace, name string) object {
	t.Helper()
	at := slices.IndexFunc(all, func(o object) bool {
		return o.Kind == kind && o.Metadata.Namespace == namespace && o.Metadata.Name == name
	})
	if at < 0 {
		t.Fatalf("there is no %s %s/%s", kind, namespace, name)
	}
	return all[at]
}

// files returns what a container gets from ConfigMaps and Secrets, by path.
func (all objects) files(t *testing.T, namespace string, in pod, of container) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, mount := range of.Mounts {
		for _, volume := range in.Volumes {
			var source object
			switch {
			case volume.Name != mount.Name:
			case volume.ConfigMap.Name != "":
				source = all.get(t, "ConfigMap", namespace, volume.ConfigMap.Name)
			case volume.Secret.Name != "":
				source = all.get(t, "Secret", namespace, volume.Secret.Name)
			}
			for name, content := range source.Data {
				files[path.Join(mount.Path, name)] = content
			}
		}
	}
	return files
}

var reference = regexp.MustCompile(`\$\(\w+\)`)

func (all objects) env(t *testing.T, namespace string, of container) map[string]string {
	t.Helper()
	env := map[string]string{}
	for _, variable := range of.Env {
		env[variable.Name] = reference.ReplaceAllStringFunc(variable.Value, func(name string) string { return env[strings.Trim(name, "$()")] })
		if from := variable.From.Secret; from.Name != "" {
			env[variable.Name] = all.get(t, "Secret", namespace, from.Name).Data[from.Key]
		}
	}
	return env
}

// start runs safe4 with a container's files, and the configuration that its arguments name.
func (all objects) start(t *testing.T, namespace string, in pod, safe4 container) host {
	t.Helper()
	server, files := newHost(t), all.files(t, namespace, in, safe4)
	for name, content := range files {
		server.WriteFile(filepath.FromSlash(name), content)
	}
	server.configure(files[safe4.Args[slices.Index(safe4.Args, "--config")+1]])
	server.Restart()
	return server
}
