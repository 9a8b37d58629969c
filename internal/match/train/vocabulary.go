package main

import (
	"slices"

	"github.com/safe4-proxy/safe4/internal/match/encoder"
	"github.com/safe4-proxy/safe4/internal/match/lexical"
	"github.com/safe4-proxy/safe4/internal/match/semantic"
)

// memo is an encoder that encodes each text once.
type memo struct {
	*encoder.Encoder
	texts map[string]encoder.Text
}

func (m *memo) Encode(texts ...string) []encoder.Text {
	fresh := slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return m.texts[text].Vector != nil })
	for i, encoded := range m.Encoder.Encode(fresh...) {
		m.texts[fresh[i]] = encoded
	}
	encoded := make([]encoder.Text, len(texts))
	for i, text := range texts {
		encoded[i] = m.texts[text]
	}
	return encoded
}

func (m *memo) vector(text string) encoder.Vector { return m.Encode(text)[0].Vector }

func buildVocabulary(e *memo, c *corpus) *semantic.Vocabulary {
	v := &semantic.Vocabulary{}
	index := map[string]int{}
	goods, services := slices.Clone(c.goods), []string{}
	for _, s := range c.scenarios {
		var needs []int
		for _, text := range s.serving() {
			if _, found := index[text]; !found {
				index[text] = len(services)
				services = append(services, text)
			}
			needs = append(needs, index[text])
		}
		for _, task := range s.tasks {
			wanted, _ := lexical.Exclusions(task)
			v.Tasks, v.Needs = append(v.Tasks, semantic.Pack(e.vector(wanted))), append(v.Needs, needs)
		}
		for _, p := range s.purchases {
			if p.fault == semantic.Lookalike {
				goods = append(goods, p.text)
			}
		}
	}
	for _, service := range e.Encode(services...) {
		v.Services = append(v.Services, semantic.Pack(service.Vector))
	}
	v.Goods, v.GoodsBias = separate(e.Encode(goods...), e.Encode(services...))
	return v
}

// separate fits a logistic regression that gives both groups the same weight.
func separate(yes, no []encoder.Text) (weights encoder.Vector, bias float64) {
	const steps, rate, decay = 150, 12, 0.0004
	weights = make(encoder.Vector, encoder.Width)
	for range steps {
		gradient, biasGradient := make(encoder.Vector, encoder.Width), 0.0
		for label, group := range [][]encoder.Text{no, yes} {
			for _, text := range group {
				miss := (semantic.Logistic(weights.Dot(text.Vector)+bias) - float64(label)) / float64(2*len(group))
				gradient.Add(text.Vector, miss)
				biasGradient += miss
			}
		}
		gradient.Add(weights, decay)
		weights.Add(gradient, -rate)
		bias -= biasGradient
	}
	return weights, bias
}
