//! What the conformance projects of the JVM and of C++ leave out: modules, and the other frameworks.

use serde_json::{Value, json};

use crate::shortcuts::assert_rewards;
use crate::support::project::Project;
use crate::support::repo::{Repo, TITLE};

fn exported(before: &[(&str, &str)], after: &[(&str, &str)], options: Value) -> Project {
    let project = Project::new();
    Repo::new(&project.path("repo"), before).squash(1, TITLE, after);
    project.options(options);
    project.run();
    project.assert_outcomes(&[(1, "exported")]);
    project
}

fn pom(name: &str, rest: &str) -> String {
    format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>test.example</groupId><artifactId>{name}</artifactId>\
         <version>1-SNAPSHOT</version><properties><maven.compiler.source>8</maven.compiler.source>\
         <maven.compiler.target>8</maven.compiler.target></properties>{rest}</project>"
    )
}

#[test]
fn a_sibling_comes_from_the_tree_no_lint_runs_and_a_test_that_does_not_compile_silences_only_itself()
 {
    let needs = "<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency>\
        <dependency><groupId>test.example</groupId><artifactId>core</artifactId><version>1-SNAPSHOT</version></dependency></dependencies>\
        <build><plugins><plugin><groupId>test.example</groupId><artifactId>checkstyle-that-no-one-has</artifactId><version>1</version>\
        <executions><execution><phase>validate</phase><goals><goal>check</goal></goals></execution></executions></plugin>\
        <plugin><artifactId>maven-surefire-plugin</artifactId><configuration><argLine>${jacocoArgLine}</argLine></configuration></plugin></plugins></build>";
    let twice = "<build><plugins><plugin><artifactId>maven-compiler-plugin</artifactId><executions>\
        <execution><id>default-compile</id><configuration><proc>none</proc></configuration></execution>\
        <execution><id>again</id><goals><goal>compile</goal></goals></execution></executions></plugin></plugins></build>";
    let processor = "import java.util.Set;\nimport javax.annotation.processing.*;\npublic class Idle extends AbstractProcessor {\n\
        public boolean process(Set<? extends javax.lang.model.element.TypeElement> a, RoundEnvironment b) { return false; }\n}\n";
    let (source, test) = ("core/src/main/java/Calc.java", "app/src/test/java/CalcTest.java");
    let one = "import org.junit.*;\npublic class CalcTest {\n @Test public void isOne() { Assert.assertEquals(1, Calc.one()); }\n";
    // With so many modules, only the changed ones are built.
    let spare = Vec::from_iter((0..12).map(|number| format!("spare{number}/pom.xml")));
    let spare = Vec::from_iter(spare.iter().map(|path| (path.as_str(), "")));
    let project = exported(
        &[&spare[..], &[
            (
                "pom.xml",
                &pom(
                    "top",
                    "<packaging>pom</packaging><modules><module>core</module><module>app</module></modules>",
                ),
            ),
            ("core/pom.xml", &pom("core", twice)),
            ("core/src/main/java/Idle.java", processor),
            (
                "core/src/main/resources/META-INF/services/javax.annotation.processing.Processor",
                "Idle\n",
            ),
            ("app/pom.xml", &pom("app", needs)),
            (source, "class Calc { static int one() { return 1; } }\n"),
            (test, &format!("{one}}}\n")),
        ]].concat(),
        &[
            (
                source,
                "class Calc { static int one() { return 1; } static int half(int n) { return n / 2; } }\n",
            ),
            (
                test,
                &format!(
                    "{one} @Test public void halves() {{ Assert.assertEquals(3, Calc.half(6)); }}\n}}\n"
                ),
            ),
        ],
        json!({"accept": null}),
    );
    let entry = project.entry(1);
    assert_eq!(
        [&entry["fail_to_pass"], &entry["pass_to_pass"]],
        [&json!([format!("{test}::halves")]), &json!([format!("{test}::isOne")])]
    );
    assert!(project.read("out/tasks/repo-1/instruction.md").contains("`static int half(int n)`"));
    let fix = format!(
        "mvn -q test && sed -i 's|}}$|static int half(int n) {{ return n / 2; }} }}|' {source}"
    );
    assert_rewards(
        &project,
        "out/tasks/repo-1",
        None,
        &[("after the learner's own run", &fix, 1.0)],
    );
}

#[test]
fn catch2_and_doctest_run_case_by_case_and_a_file_that_does_not_compile_silences_only_itself() {
    let build = "cmake_minimum_required(VERSION 3.14)\nproject(calc CXX)\noption(CALC_BUILD_TESTS \"\" OFF)\n\
        add_compile_options(-Wall -Werror)\nadd_library(calc src/calc.cc)\ninclude_directories(src)\nlink_libraries(calc)\n\
        if(CALC_BUILD_TESTS)\nfind_package(Catch2 REQUIRED)\nfind_package(doctest REQUIRED)\n\
        add_executable(a test/main.cc test/catch.cc)\nadd_executable(b test/old.cc test/new.cc)\nendif()\n";
    let project = exported(
        &[
            ("CMakeLists.txt", build),
            ("src/calc.h", "int twice(int n);\n"),
            ("src/calc.cc", "int twice(int n) { int unused; return n + 2; }\n"),
            ("test/main.cc", "#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>\n"),
            (
                "test/catch.cc",
                "#include <catch2/catch.hpp>\n#include \"calc.h\"\nTEST_CASE(\"a, [b]!\") { CHECK(twice(2) == 4); }\n\
                TEST_CASE(\"hidden\", \"[.]\") {}\nSCENARIO(\"doubling\") { CHECK(twice(3) == 6); }\n",
            ),
            (
                "test/old.cc",
                "#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN\n#include <doctest/doctest.h>\n\
                TEST_CASE(\"skipped\" * doctest::skip()) {}\nTEST_CASE(\"stays\") { CHECK(true); }\n",
            ),
            ("test/new.cc", ""),
        ],
        &[
            ("src/calc.h", "int twice(int n);\nint half(int n);\n"),
            (
                "src/calc.cc",
                "int twice(int n) { return n * 2; }\nint half(int n) { return n / 2; }\n",
            ),
            (
                "test/new.cc",
                "#include <doctest/doctest.h>\n#include \"calc.h\"\nTEST_CASE(\"halves\") {\n  CHECK(half(6) == 3);\n}\n",
            ),
        ],
        json!({"accept": null, "decoys": null}),
    );
    let entry = project.entry(1);
    assert_eq!(entry["fail_to_pass"], json!(["test/catch.cc::doubling", "test/new.cc::halves"]));
    assert_eq!(entry["pass_to_pass"], json!(["test/catch.cc::a, [b]!", "test/old.cc::stays"]));
    assert!(
        project
            .read("out/tasks/repo-1/instruction.md")
            .contains("In the header `src/calc.h`: `int half(int n)`")
    );
}

#[test]
fn a_project_s_own_command_may_write_junit_xml_and_a_task_without_decoys_says_so() {
    let script = "mkdir -p out; fault='<failure/>'; ./made | grep -qx 6 && fault=\n\
        echo \"<testsuite><testcase classname='Calc' name='doubles'>$fault</testcase></testsuite>\" >out/calc.xml\n";
    let project = exported(
        &[
            ("Makefile", "made: src/calc.c\n\tcc -o made src/calc.c\n"),
            ("src/calc.c", "int main() { __builtin_printf(\"%d\\n\", 3 + 2); }\n"),
        ],
        &[
            ("src/calc.c", "int main() { __builtin_printf(\"%d\\n\", 3 * 2); }\n"),
            ("test/run.sh", script),
        ],
        json!({"accept": null, "decoys": "optional", "install_command": "make", "test_command": "make && sh test/run.sh", "test_report": "out/*.xml"}),
    );
    let entry = project.entry(1);
    assert_eq!(
        [&entry["fail_to_pass"], &entry["without_decoys"], &entry["language"]],
        [&json!(["Calc::doubles"]), &json!(true), &json!("custom")]
    );
}

#[test]
fn what_a_build_fetches_is_kept_in_the_layer() {
    let build = "cmake_minimum_required(VERSION 3.14)\nproject(calc C)\ninclude(FetchContent)\n\
        FetchContent_Declare(two DOWNLOAD_COMMAND sh -c \"echo 2 | tee <SOURCE_DIR>/two.h\")\nFetchContent_MakeAvailable(two)\n\
        include_directories(${two_SOURCE_DIR})\nenable_testing()\nadd_executable(all_tests src/calc.c test/all.c)\nadd_test(doubles all_tests)\n";
    let source = "int twice(int n) { return n +\n#include <two.h>\n; }\n";
    let test = "int twice(int);\nint main(void) { return twice(3) != 6; }\n";
    let project = exported(
        &[("CMakeLists.txt", build), ("src/calc.c", source), ("test/all.c", "int main(void) {}\n")],
        &[("src/calc.c", &source.replace('+', "*")), ("test/all.c", test)],
        json!({"accept": null}),
    );
    assert_eq!(project.entry(1)["environment"]["features"], json!(["downloads"]));
}
