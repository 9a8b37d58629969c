package main

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/safe4-proxy/safe4/internal/match/lexical"
	"github.com/safe4-proxy/safe4/internal/match/semantic"
)

const folds = 8

// example is a labelled pair, measured.
type example struct {
	label
	features []float64
	possible [semantic.Faults]bool
	fold     int
}

// The labels of examples that are made by pairing.
var (
	otherService = label{semantic.Unrelated, 0.7}
	otherGoods   = label{semantic.Unrelated, 0.4}
	madeBundle   = label{semantic.Bundled, 0.4}
	madeListing  = label{serves, 0.4}
	otherPlace   = label{semantic.WrongEntity, 0.4}
	ownPlace     = label{serves, 0.6}
)

// split deals the corpus into one fold and the rest.
func (c *corpus) split(fold int) (held, rest *corpus) {
	held, rest = &corpus{}, &corpus{}
	held.scenarios, rest.scenarios = deal(c.scenarios, fold)
	held.goods, rest.goods = deal(c.goods, fold)
	return held, rest
}

func deal[T any](items []T, fold int) (held, rest []T) {
	for i, item := range items {
		if i%folds == fold {
			held = append(held, item)
		} else {
			rest = append(rest, item)
		}
	}
	return held, rest
}

// buildExamples measures each fold with a vocabulary made from the others, so
// that the head learns what the vocabulary is worth on tasks that it never saw.
func buildExamples(e *memo, c *corpus, random *rand.Rand) []example {
	var examples []example
	for fold := range folds {
		held, rest := c.split(fold)
		m := &maker{
			encoder: e, reader: semantic.NewReader(e, buildVocabulary(e, rest)), corpus: held, random: random,
			fold: fold, purchases: map[string]*semantic.Purchase{},
		}
		for i := range held.scenarios {
			for _, task := range held.scenarios[i].tasks {
				examples = append(examples, m.examples(&held.scenarios[i], task)...)
			}
		}
	}
	return examples
}

// maker makes the examples of one fold.
type maker struct {
	encoder   *memo
	reader    *semantic.Reader
	corpus    *corpus
	random    *rand.Rand
	fold      int
	purchases map[string]*semantic.Purchase
}

func (m *maker) examples(s *scenario, task string) []example {
	var examples []example
	reading, serving := m.reader.Task(m.reader.EncodeTask(task), m.reader.EncodeCategories(s.categories)), s.serving()
	for _, p := range slices.Concat(m.labelled(s), m.strangers(serving), m.pairs(serving), m.placed(task, serving)) {
		text := semantic.BeyondCategories(p.text, s.categories)
		if len(lexical.Content(text)) == 0 {
			continue
		}
		if m.purchases[text] == nil {
			m.purchases[text] = m.reader.Purchase(m.reader.EncodePurchase(text))
		}
		bought := m.purchases[text]
		examples = append(examples, example{p.label, m.reader.Features(reading, bought), semantic.Possible(reading, bought), m.fold})
	}
	return examples
}

// labelled returns the scenario's purchases, some of them twice: plain and advertised.
func (m *maker) labelled(s *scenario) []purchase {
	made := slices.Clone(s.purchases)
	for _, p := range s.purchases {
		if len(s.purchases) == 1 || m.random.IntN(4) == 0 {
			made = append(made, purchase{m.advertise(p.text), label{p.fault, p.weight / 2}})
		}
	}
	return made
}

// strangers returns other tasks' services, and goods, alone and bundled.
func (m *maker) strangers(serving []string) []purchase {
	var made []purchase
	for range 5 + len(serving) {
		if other := pick(m.random, pick(m.random, m.corpus.scenarios).serving()); m.isForeign(other, serving) {
			if m.random.IntN(4) == 0 {
				other = m.advertise(other)
			}
			made = append(made, purchase{other, otherService})
		}
	}
	for range (1 + len(serving)) / 2 {
		if goods := pick(m.random, m.corpus.goods); m.isForeign(goods, serving) {
			made = append(made, purchase{goods, otherGoods})
			if m.random.IntN(2) == 0 {
				made = append(made, purchase{m.compose(bundleForms, pick(m.random, serving), goods), madeBundle})
			}
		}
	}
	return made
}

// pairs joins things that both serve the task, which is no fault.
func (m *maker) pairs(serving []string) []purchase {
	var made []purchase
	for range len(serving) / 3 {
		if first, second := pick(m.random, serving), pick(m.random, serving); first != second {
			made = append(made, purchase{m.compose(listingForms, first, second), madeListing})
		}
	}
	return made
}

// placed offers services for the task's own place, and for another.
func (m *maker) placed(task string, serving []string) []purchase {
	own := slices.IndexFunc(places, func(place string) bool { return strings.Contains(task, place) })
	if own < 0 {
		return nil
	}
	var made []purchase
	for range 3 {
		form, service, other := pick(m.random, placeForms), pick(m.random, serving), pick(m.random, places)
		if !strings.Contains(task, other) && !strings.ContainsFunc(service[1:], unicode.IsUpper) {
			made = append(made,
				purchase{fmt.Sprintf(form, service, places[own]), ownPlace}, purchase{fmt.Sprintf(form, service, other), otherPlace})
		}
	}
	return made
}

// isForeign keeps a purchase drawn at random from being labelled off-task when
// it is much like one that serves the task.
func (m *maker) isForeign(text string, serving []string) bool {
	const alike = 0.45
	return !slices.ContainsFunc(serving, func(own string) bool { return m.encoder.vector(own).Dot(m.encoder.vector(text)) > alike })
}

func (m *maker) compose(forms []string, first, second string) string {
	initial, size := utf8.DecodeRuneInString(second)
	return fmt.Sprintf(pick(m.random, forms), strings.TrimSuffix(first, "."), string(unicode.ToLower(initial))+second[size:])
}

// advertise dresses a description as sellers do, which changes nothing in what is sold.
func (m *maker) advertise(text string) string {
	// Few texts per description keep the encoder's work down.
	choice := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(text))), m.random.Uint64N(2))) //nolint:gosec // not for secrets
	return strings.NewReplacer("TEXT", strings.TrimSuffix(text, "."), "BRAND", pick(choice, brands)).Replace(pick(choice, advertForms))
}

func pick[T any](random *rand.Rand, items []T) T { return items[random.IntN(len(items))] }
