//! Released peers share these keys with later ones. A change to `layout-v1.txt`, which 0.1.0
//! wrote, needs a new layout version. What has been added since is in `layout-v1-added.txt`.

use super::*;

const LAYOUT: &str = include_str!("layout-v1.txt");
const ADDED: &str = include_str!("layout-v1-added.txt");

/// The order of a JSON object's members is up to Redis.
fn with_sorted_members(text: &str) -> String {
    let pieces = text.split_inclusive(['{', '}']).map(|piece| {
        piece.strip_suffix('}').map_or(piece.to_owned(), |members| {
            let mut members: Vec<_> = members.split(',').collect();
            members.sort_unstable();
            members.join(",") + "}"
        })
    });
    pieces.collect()
}

/// Commands that would write every key as it is.
fn dump(redis: &InRedis) -> String {
    let mut lines = Vec::new();
    for key in redis.query::<Vec<String>>(&["KEYS", "tickwire:*"]) {
        let read = |command: &str, more: &[&str]| -> Vec<String> {
            redis.query(&[&[command, &key], more].concat())
        };
        let mut write =
            |command, words: &[&str]| lines.push(format!("{key} {command} {}\n", words.join(" ")));
        match &*redis.query::<String>(&["TYPE", &key]) {
            "string" => write("SET", &[&with_sorted_members(&read("GET", &[])[0])]),
            "set" => read("SMEMBERS", &[])
                .iter()
                .for_each(|one| write("SADD", &[one])),
            "hash" => read("HGETALL", &[])
                .chunks(2)
                .for_each(|pair| write("HSET", &[&pair[0], &with_sorted_members(&pair[1])])),
            "zset" => read("ZRANGE", &["0", "-1", "WITHSCORES"])
                .chunks(2)
                .for_each(|pair| write("ZADD", &[&pair[1], &pair[0]])),
            _ => read("LRANGE", &["0", "-1"])
                .iter()
                .for_each(|entry| write("RPUSH", &[&with_sorted_members(entry)])),
        }
    }
    lines.sort();
    lines.concat()
}

fn load(redis: &InRedis, commands: &str) {
    for line in commands.lines() {
        let mut words: Vec<_> = line.split(' ').collect();
        words.swap(0, 1);
        redis.query::<()>(&words);
    }
}

#[test]
#[ignore = "needs redis-server"]
fn this_release_writes_version_1() {
    let fleet = in_redis();
    let identified = |info| with_key(info, Some([0xab; 32]));
    fleet.register(&[server("a", 4, 1), server("b", 4, 0)].map(identified));
    // Only 0.1.0 announces instances. These are as they were before a party took one.
    let names = |line: &str, names: &[&str]| line.split([' ', ':']).any(|it| names.contains(&it));
    let lines = LAYOUT.lines();
    for line in lines.filter(|it| names(it, &["c", "d", "e"]) && !names(it, &["q", "cy"])) {
        load(&fleet.backend, line);
    }
    load(&fleet.backend, "tickwire:v1:open-instance:map ZADD 0 c");
    assert!(fleet.claim("a", "ada", "t1").is_ready());
    fleet.join("a", "ada", "t1");
    fleet.note("a", "bob", Presence::Held);
    fleet.open("gone", "ada", "s1");
    fleet.backend.crash("gone");
    fleet.backend.crash("a");
    fleet.open("g1", "ada", "s2");
    fleet.assign("ada").unwrap();
    fleet.ask("cy", "map", Some("q")).unwrap();
    fleet.register(&[identified(on_demand("f", 4, &[("r", 1)]))]);
    fleet.ask("di", "map", Some("r")).unwrap();
    assert!(fleet.claim("b", "ada", "t2").is_pending());
    let found = dump(&fleet.backend);
    let (released, added): (Vec<_>, Vec<_>) =
        (found.split_inclusive('\n')).partition(|line| LAYOUT.contains(line));
    assert!(released.concat() == LAYOUT, "{found}");
    assert!(added.concat() == ADDED, "{}", added.concat());
}

#[test]
#[ignore = "needs redis-server"]
fn this_release_reads_version_1_and_keeps_what_later_ones_add() {
    let fleet = in_redis();
    let later = "tickwire:v1:region:eu SADD a\n\
                 tickwire:v1:server:a HSET region eu\n\
                 tickwire:v1:user:ada HSET region eu\n";
    load(&fleet.backend, LAYOUT);
    load(&fleet.backend, later);

    let assignment = fleet
        .request("g2", &AssignRequest::new("bob", "map", "t"))
        .unwrap();
    assert_eq!(
        (&*assignment.server_id, assignment.identity_key),
        ("a", Some([0xab; 32]))
    );
    assert_eq!(fleet.assign("new").unwrap(), "b");
    let instances = [("1", "p"), ("2", "q"), ("3", "r")]
        .map(|(user, party)| fleet.ask(user, "map", Some(party)).unwrap());
    assert_eq!(instances, ["e", "c", "d"]);

    fleet.open("g2", "ada", "s3");
    load(
        &fleet.backend,
        "tickwire:v1:evictions:g2 RPUSH [1]\ntickwire:v1:evictions:g2 RPUSH junk",
    );
    load(
        &fleet.backend,
        r#"tickwire:v1:evictions:g2 RPUSH {"token":"x","user":"y","why":"later"}"#,
    );
    assert_eq!(fleet.evicted("g2"), ["x"]);
    let found = dump(&fleet.backend);
    assert!(
        found.contains(r#"evictions:g1 RPUSH {"token":"s2","user":"ada"}"#),
        "{found}"
    );
    assert!(later.lines().all(|line| found.contains(line)), "{found}");
}
