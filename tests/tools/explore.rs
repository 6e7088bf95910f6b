//! Opens pages in headless Chromium, with a script after the page's own that clicks and reports what it sees.

use super::{assert_has, exits, lowr, make_ir};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

pub const TESTS: &[super::Test] = &[
    ("explore/a click, with names that look like markup", a_click_with_names_that_look_like_markup),
    ("explore/splits and spills", splits_and_spills),
    ("explore/lanes", lanes),
    ("explore/a pass that fails", a_pass_that_fails),
];

const HELPERS: &str = r##"
const all = selector => [...document.querySelectorAll(selector)];
const seen = selector => all(selector).map(element => element.textContent.trim()).join("\n") + "\n";
const click = (selector, text) => all(selector).find(own => own.textContent.includes(text)).dispatchEvent(new MouseEvent("click", { bubbles: true }));
"##;

/// The text that the statements of `script` return.
fn browse(folder: &Path, script: &str) -> String {
    let driver = format!(
        "<script>{HELPERS} let told; try {{ told = (() => {{ {script} }})(); }} catch (error) {{ told = error.stack; }}
        document.body.dataset.told = new TextEncoder().encode(told).join(' ');</script>"
    );
    fs::write(folder.join("driven.html"), fs::read_to_string(folder.join("page.html")).unwrap() + &driver).unwrap();
    let mut browser = Command::new("chromium");
    browser.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--window-size=1600,1000"]);
    browser.args(["--disable-background-networking", "--disable-component-update", "--disable-sync", "--dump-dom"]);
    // Chromium has no sandbox for root.
    browser.args((fs::metadata(folder).unwrap().uid() == 0).then_some("--no-sandbox"));
    browser.arg(format!("--user-data-dir={}", folder.join("profile").display()));
    let document = exits(0, browser.arg(folder.join("driven.html")));
    let told = document.split("data-told=\"").nth(1).and_then(|rest| rest.split('"').next());
    let bytes = told.unwrap_or_else(|| panic!("{document}")).split_whitespace().map(|byte| byte.parse().unwrap());
    String::from_utf8(bytes.collect()).unwrap()
}

fn a_click_with_names_that_look_like_markup(folder: &Path) {
    let module = r#"
define i32 @"</script><i id='x'>\22größe\22 & FACTS<!--"(i32 %a, i32 %b) {
entry:
  %"<img src=x>" = mul i32 %a, %b
  %small = icmp ult i32 %a, 7
  br i1 %small, label %"日本", label %done
"日本":
  call void @g()
  br label %done
done:
  ret i32 %"<img src=x>"
}
declare void @g()
"#;
    let name = "</script><i id='x'>\"größe\" & FACTS<!--";
    fs::write(folder.join("<b>.ll"), module).unwrap();
    exits(
        0,
        &mut lowr(folder, "none", &["explore", "<b>.ll", "-mtriple=x86_64", "--function", name, "-o", "page.html"]),
    );
    let told = browse(
        folder,
        r##"click("main section:last-child .row", "imull");
        const lit = seen(".row.lit") + seen("#history") + seen(".node.lit");
        click("nav button", "twoaddressinstruction");
        const marked = seen(".row.edited");
        click(".node", "bb.1");
        return `${seen("h1")}${lit}edited: ${marked}label: ${seen(".row.chosen")}${all("i, img, #x, [src], [href]").length} foreign`;"##,
    );
    assert_has(&told, &format!("@{name} in <b>.ll, for x86-64"));
    assert_has(&told, "%\"<img src=x>\" = mul i32 %a, %b\n%");
    assert_has(&told, "= IMUL32rr");
    assert_has(&told, "by ruleinteger.target:");
    assert_has(told.split_once("edited: ").unwrap().1, "IMUL32rr");
    assert_has(&told, "label: bb.1");
    assert_has(&told, "\n0 foreign");
}

fn splits_and_spills(folder: &Path) {
    make_ir(folder, &[]);
    assert_has(&exits(1, &mut lowr(folder, "none", &["explore", "program.ll"])), "choose one with --function");
    exits(0, &mut lowr(folder, "none", &["explore", "program.ll", "--function=crowded", "-o", "page.html"]));
    let told = browse(folder, r##"click(".row", "xor"); return seen("#ranges text") + seen("#ranges-title");"##);
    ["Live ranges after greedy", " $rbx", ", split from %", "%stack.0 spill of %"]
        .iter()
        .for_each(|part| assert_has(&told, part));
}

fn lanes(folder: &Path) {
    let function = "---
name: pair
body: |
  bb.0:
    liveins: $r0, $r31
    undef %0.isub_lo:doubleregs = A2_addi $r0, 1
    %0.isub_hi:doubleregs = A2_addi $r0, 2
    $d0 = A2_addp %0, %0
    PS_jmpret $r31, implicit-def $pc, implicit $d0
...
";
    fs::write(folder.join("page.mir"), function).unwrap();
    exits(0, &mut lowr(folder, "none", &["explore", "page.mir", "-mtriple=hexagon", "-start-before=greedy"]));
    let told = browse(folder, r##"return seen("#ranges text") + all(".bar.lane").length + " bars";"##);
    ["%0 $d", "%0.isub_lo", "%0.isub_hi", "2 bars"].iter().for_each(|part| assert_has(&told, part));
}

fn a_pass_that_fails(folder: &Path) {
    make_ir(folder, &[]);
    let cases = [("lose", "error[undefined-register]", "MOV32mr"), ("crash", "`faulty` crashed", "define ")];
    for (fault, finding, line) in cases {
        assert_has(
            &exits(1, &mut lowr(folder, fault, &["explore", "program.ll", "--function=run", "-o", "page.html"])),
            finding,
        );
        let told = browse(folder, r##"return seen(".row.cited.chosen");"##);
        assert_has(&told, finding);
        assert_has(&told, line);
    }
}
