use ringmq_remoting::message::properties;

use super::Selector;

fn message() -> Vec<u8> {
    let mut all = Vec::new();
    let pairs = [
        ("a", "3"),
        ("b", "10"),
        ("price", "3.5"),
        ("name", "it's 张三"),
        ("paid", "TRUE"),
        ("rate", "5%"),
    ];
    pairs
        .iter()
        .for_each(|(key, value)| properties::push(&mut all, key, value));
    all
}

#[track_caller]
fn assert_selects(expected: bool, filters: &[&str]) {
    for filter in filters {
        let selector = Selector::parse(filter).unwrap_or_else(|error| panic!("{filter}: {error}"));
        assert_eq!(selector.selects(&message()), expected, "{filter}");
    }
}

#[test]
fn properties_are_read_as_what_they_are_compared_with() {
    assert_selects(
        true,
        &[
            "a = 3",
            "3 = a",
            "a = '3'",
            "a <> 4",
            "a = 3.0",
            "a < b",
            "a > -1",
            "price > 3.0",
            "a < 4000000000L",
            "a between 3 and 4",
            "a not between 4 and 5",
            "paid = true",
            "name = 'it''s 张三'",
            "a in ('1', '3')",
            "a not in ('1')",
            "A is null",
            "name contains '张' and name startswith 'it' and name not endswith 'x'",
            "a = 3 or a = 1 and a = 2",
            "/* why */ a = 3 -- because",
            "TRUE",
        ],
    );
    assert_selects(
        false,
        &[
            "a = '03'",
            "a > 3",
            "(a = 3 or a = 1) and a = 2",
            "a = b",
            "not (a = 3)",
        ],
    );
}

#[test]
fn a_missing_property_is_unknown_and_only_true_selects() {
    assert_selects(
        false,
        &[
            "x = 1",
            "x <> 1",
            "not (x = 1)",
            "x > 1 or x <= 1",
            "x not in ('1')",
            "x not between 1 and 2",
            "x not like '%'",
            "x contains ''",
            "x not contains 'y'",
            "not (x = 1 and a = 3)",
        ],
    );
    assert_selects(
        true,
        &[
            "x is null",
            "x = 1 or a = 3",
            "not (x = 1 and a = 4)",
            "not (x contains 'y')",
        ],
    );
}

#[test]
fn text_that_is_no_number_makes_the_whole_filter_false() {
    assert_selects(
        false,
        &["price > 3", "not (price > 3)", "name > 1 or a = 3"],
    );
    assert_selects(true, &["a = 3 or name > 1"]);
}

#[test]
fn like_matches_characters_and_nothing_else_is_special() {
    assert_selects(
        true,
        &[
            "name like 'it%'",
            "name like '%s __'",
            "name not like 'it'",
            "name like '%%'",
            "rate like '_!%' escape '!'",
            "like is null",
        ],
    );
    assert_selects(
        false,
        &[
            "name like 'IT%'",
            "name like '%s _'",
            "price like '...'",
            "a like '!%' escape '!'",
        ],
    );
}

#[test]
fn a_wrong_filter_is_refused_with_its_position() {
    let deep = format!("{}a = 1", "(".repeat(100_000));
    let chained = format!("a{}", " = 1".repeat(100));
    let long = vec!["a = 1"; 600].join(" or ");
    for (filter, position) in [
        ("", 1),
        ("a", 1),
        ("a = 1 b = 2", 7),
        ("a != 1", 3),
        ("名 = 1", 1),
        ("a = '张' )", 9),
        ("a = 'x", 5),
        ("a = null", 3),
        ("a > 'x'", 3),
        ("a in (1)", 7),
        ("1 in ('1')", 3),
        ("a between 2 and 1", 3),
        ("not a = 1", 5),
        ("a + 1 = 2", 3),
        ("a = 99999999999999999999", 5),
        ("(a = 1", 7),
        (&deep, 65),
        (&chained, 261),
        (&long, 4609),
    ] {
        let error = Selector::parse(filter).unwrap_err().to_string();
        assert!(
            error.contains(&format!("character {position}:")),
            "{filter:.40}: {error}"
        );
    }
}

#[test]
fn no_run_of_tokens_panics() {
    let words = [
        "a", "x", "name", "3", "2.5", "'3'", "'%'", "null", "true", "not", "and", "or", "is", "in",
        "between", "like", "escape", "contains", "=", "<>", "<", "-", "(", ")", ",", "'",
    ];
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..100_000 {
        let filter: Vec<_> = (0..random.usize(..8))
            .filter_map(|_| random.choice(words))
            .collect();
        if let Ok(selector) = Selector::parse(&filter.join(" ")) {
            selector.selects(&message());
            accepted += 1;
        }
    }
    assert!(accepted > 500, "{accepted}");
}
