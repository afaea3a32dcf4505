#[cfg(test)]
mod planted {
    fn hold(mib: usize) -> Vec<u8> {
        let memory = vec![1u8; mib << 20];
        std::thread::sleep(std::time::Duration::from_millis(150));
        memory
    }

    #[test]
    fn a_large() {
        println!("ok");
        assert_eq!(hold(300)[7], 1);
    }

    #[test]
    fn b_small() {
        assert_eq!(hold(40)[7], 1);
    }

    #[test]
    fn c_killed() {
        let memory = hold(80);
        if std::env::var("PLANTED_KILL").is_ok() {
            let own = std::process::id().to_string();
            std::process::Command::new("kill").args(["-9", &own]).status().unwrap();
        }
        assert_eq!(memory[7], 1);
    }
}
