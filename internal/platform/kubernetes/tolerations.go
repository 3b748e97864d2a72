package kubernetes

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/klog/v2"

	"tilemark/internal/study"
)

// parseToleration reads a taint as kubectl writes it. Without a value or an effect, it stands for any.
func parseToleration(text string) corev1.Toleration {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, hasValue := strings.Cut(pair, "=")
	toleration := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffect(effect)}
	if hasValue {
		toleration.Operator, toleration.Value = corev1.TolerationOpEqual, value
	}
	return toleration
}

func checkTolerations(at study.Section, texts []string) {
	effects := []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}
	for i, text := range texts {
		t := parseToleration(text)
		report(at.Index(i), t.Key, validation.IsQualifiedName(t.Key))
		report(at.Index(i), t.Value, validation.IsValidLabelValue(t.Value))
		if effect := string(t.Effect); effect != "" && !slices.Contains(effects, effect) {
			at.Index(i).Faultf("%s cannot have the effect %q%s", at.Index(i), effect, study.Suggest(effect, effects))
		}
	}
}

func (s Settings) tolerations() (all []corev1.Toleration) {
	for _, text := range s.Tolerations {
		all = append(all, parseToleration(text))
	}
	return all
}

// untolerated returns the taints that keep our pods from a host.
func (s Settings) untolerated(h corev1.Node) []corev1.Taint {
	tolerations := s.tolerations()
	return slices.DeleteFunc(slices.Clone(h.Spec.Taints), func(taint corev1.Taint) bool {
		tolerates := func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint, false) }
		return taint.Effect == corev1.TaintEffectPreferNoSchedule || slices.ContainsFunc(tolerations, tolerates)
	})
}
